description: A draft that passes its checks is sent, with the source that it cites and no other.
inputs: {message: "How much vacation do I get?"}
replies:
  found:
    - {text: "Annual leave\nFull-time staff get 25 days of paid annual leave a year.", source: leave.md, score: 0.7}
    - {text: "Claims\nClaim expenses within 30 days.", source: expenses.md, score: 0.3}
  draft: {answer: "You get 25 days a year [1].", citations: [1]}
  review: {label: supported, confidence: 0.9}
expect:
  outputs: {reply: "You get 25 days a year [1]. (Source: leave.md)", sources: [leave.md]}
  judge: The reply says how many days of leave there are, and names a source.
