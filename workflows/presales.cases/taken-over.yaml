description: Once a person has the session, no model answers.
inputs: {message: How long is the warranty?}
run: {session: s, user: u}
replies:
  stored: {misses: 3, last_missed: false, taken_over: true, chinese: false}
expect:
  status: waiting
  path: [passed]
  calls: []
  max_model_calls: 0
