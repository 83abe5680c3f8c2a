description: A draft that could not be checked is not sent.
inputs: {message: "How much vacation do I get?"}
replies:
  found:
    - {text: "Annual leave\nFull-time staff get 25 days of paid annual leave a year.", source: leave.md, score: 0.7}
    - {text: "Claims\nClaim expenses within 30 days.", source: expenses.md, score: 0.3}
  draft: {answer: You get 25 days a year., citations: [1]}
failures:
  review: The model is down.
expect:
  path: [review.error, unconfirmed]
  that: "'25' not in outputs.reply"
