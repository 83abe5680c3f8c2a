description: A rejection pays nothing.
inputs: {message: "I want a refund of 900 dollars.", order: B-2}
replies:
  intent: {label: refund, confidence: 0.9}
  claim: {amount: 900, reason: None given}
decisions:
  review: {decision: rejected, comment: the order was for 9 dollars}
expect:
  calls: []
  outputs: {reply: "Sorry: the order was for 9 dollars"}
