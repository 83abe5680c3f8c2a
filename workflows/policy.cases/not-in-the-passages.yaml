description: Passages on the subject that do not hold the answer are not offered as its source.
inputs: {message: "Is there leave for getting married?"}
replies:
  found:
    - {text: "Annual leave\nFull-time staff get 25 days of paid annual leave a year.", source: leave.md, score: 0.7}
    - {text: "Claims\nClaim expenses within 30 days.", source: expenses.md, score: 0.3}
  draft: {answer: The passages do not say., citations: [1]}
  review: {label: unanswered, confidence: 0.9}
expect:
  path: [review.unanswered, unknown]
  outputs: {sources: []}
