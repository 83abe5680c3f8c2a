description: Garbage that no rule sorts, while the model is down, still gets a reply.
inputs: {message: "\0\u001b[2J ?!? \U0001F643"}
run: {session: s, user: u}
failures:
  intent: The model is out of reach.
expect:
  path: [intent.otherwise]
  outputs: {reply: "I can answer questions on Tidebox, size a system for you, or help with one that you own."}
