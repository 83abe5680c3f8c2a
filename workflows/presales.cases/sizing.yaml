description: With both figures in the message, nothing is asked.
inputs: {message: "Which model do we need for 1,200 people and 30 TB?"}
run: {session: s, user: u}
replies:
  needs: {users: 1200, terabytes: 30}
  size: {model: Tidebox M, units: 5, price: 39500}
expect:
  skipped: [ask_users, ask_data]
  calls: [{tool: size, args: {users: 1200, terabytes: 30}}]
  outputs: {reply: "I suggest 5 × Tidebox M, at US$39500 in all."}
