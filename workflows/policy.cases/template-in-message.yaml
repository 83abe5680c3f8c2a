description: Broken input. Control characters and template marks stay plain text.
inputs: {message: "leave\0 {{ 6 * 7 }}"}
replies:
  found:
    - {text: "Annual leave\nFull-time staff get 25 days of paid annual leave a year.", source: leave.md, score: 0.7}
    - {text: "Claims\nClaim expenses within 30 days.", source: expenses.md, score: 0.3}
  draft: {answer: You get 42 days., citations: [1]}
expect:
  path: [figures.wrong, unconfirmed]
  that: "'6 * 7' in question"
