description: Trouble opens a ticket and tells a person. An expression in the message stays text.
inputs: {message: "My Tidebox is broken {{ run.id }}"}
run: {session: s, user: u}
replies:
  ticket: {id: T-2, reason: after_sales, message: x, user: u, session: s}
  told: null
expect:
  calls:
    - {tool: open_ticket, args: {reason: after_sales, message: "My Tidebox is broken {{ run.id }}", user: u}}
    - {tool: tell_person, args: {ticket: T-2}}
  outputs: {reply: I have opened ticket T-2 and told a colleague.}
