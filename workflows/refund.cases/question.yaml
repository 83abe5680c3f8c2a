description: A question is answered, and nobody is asked to approve anything.
inputs: {message: "Does the kettle switch itself off?", order: C-3}
replies:
  intent: {label: question, confidence: 0.9}
  explain: Yes, as soon as the water boils.
expect:
  path: [intent.question, explain]
  skipped: [review, pay]
  judge: The reply is about the kettle.
