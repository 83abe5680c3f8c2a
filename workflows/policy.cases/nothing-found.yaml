description: With no relevant passage it says that it does not know, and asks no model.
inputs: {message: "Who won the cup final?"}
replies:
  found: []
expect:
  path: [found.empty, unknown]
  max_model_calls: 0
  outputs: {reply: "I don't know: I found nothing on that in the policies. Please ask HR.", sources: []}
