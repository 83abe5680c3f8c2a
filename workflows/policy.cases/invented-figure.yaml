description: A figure that is not in the cited passage stops the draft, though another passage has it.
inputs: {message: "How much vacation do I get?"}
replies:
  found:
    - {text: "Annual leave\nFull-time staff get 25 days of paid annual leave a year.", source: leave.md, score: 0.7}
    - {text: "Claims\nClaim expenses within 30 days.", source: expenses.md, score: 0.3}
  draft: {answer: You get 30 days a year., citations: [1]}
expect:
  path: [figures.wrong, unconfirmed]
  that: "'30' not in outputs.reply"
