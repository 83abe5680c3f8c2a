description: At the third unsatisfying answer a person takes over, and what they write is the reply.
inputs: {message: 答非所问}
run: {session: s, user: u}
replies:
  stored: {misses: 2, last_missed: false, taken_over: false, chinese: true}
  ticket: {id: T-3, reason: takeover, message: x, user: u, session: s}
  told: null
decisions:
  person: {decision: answered, data: 您好，我来帮您。}
expect:
  path: [route.give_up, takeover]
  calls: [{tool: open_ticket, args: {reason: takeover}}, tell_person]
  max_model_calls: 0
  outputs: {reply: 您好，我来帮您。}
  that: remember.taken_over
