description: A greeting gets a reply, also in a run with no session.
inputs: {message: Hello!}
replies:
  chat: "Hello, how can I help?"
expect:
  path: [intent.small_talk]
  max_model_calls: 1
  outputs: {reply: "Hello, how can I help?"}
