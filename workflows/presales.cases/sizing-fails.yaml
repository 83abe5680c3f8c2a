description: The sizing tool never answers, so the customer gets the fixed apology and a person is told.
inputs: {message: Sizing for 20 users and 2 TB please}
run: {session: s, user: u}
replies:
  needs: {users: 20, terabytes: 2}
  ticket: {id: T-1, reason: sizing_failed, message: x, user: u, session: s}
  told: null
failures:
  size: {code: timeout, message: No answer came within 8s.}
expect:
  calls: [size, {tool: open_ticket, args: {reason: sizing_failed}}, {tool: tell_person, args: {ticket: T-1}}]
  outputs: {reply: I have opened ticket T-1 and told a colleague.}
  that: apology == "Sorry, I can't work out a size right now. A colleague will contact you."
