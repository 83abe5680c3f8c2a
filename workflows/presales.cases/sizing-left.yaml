description: The customer changes the subject, so nothing is sized and the session gives the message a new run.
inputs: {message: What size do I need?}
run: {session: s, user: u}
replies:
  needs: {users: null, terabytes: null}
  "ask_users:topic1": {message_is: new request}
decisions:
  ask_users: {decision: said, data: "Never mind. How long is the warranty?"}
expect:
  skipped: [ask_users, ask_data]
  calls: []
  outputs: {reply: null}
