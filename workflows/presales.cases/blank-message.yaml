inputs: {message: " \n "}
run: {session: s, user: u}
expect:
  max_model_calls: 0
  outputs: {reply: "I can answer questions on Tidebox, size a system for you, or help with one that you own."}
