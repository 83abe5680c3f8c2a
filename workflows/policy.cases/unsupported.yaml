description: A claim that the passages do not make is never sent.
inputs: {message: "How much vacation do I get?"}
replies:
  found:
    - {text: "Annual leave\nFull-time staff get 25 days of paid annual leave a year.", source: leave.md, score: 0.7}
    - {text: "Claims\nClaim expenses within 30 days.", source: expenses.md, score: 0.3}
  draft: {answer: "You get 25 days, and your birthday off.", citations: [1]}
  review: {label: unsupported, confidence: 0.9}
expect:
  path: [review.unsupported, unconfirmed]
  that: "'birthday' not in outputs.reply"
