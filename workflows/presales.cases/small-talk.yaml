inputs: {message: Hello!}
run: {session: s, user: u}
replies:
  chat: "Hello, how can I help?"
expect:
  path: [intent.small_talk]
  max_model_calls: 1
  outputs: {reply: "Hello, how can I help?"}
