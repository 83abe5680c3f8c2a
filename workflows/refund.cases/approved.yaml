description: The approver lowers the amount, and that is what is paid.
inputs: {message: "It broke. I want my 40 dollars back.", order: A-17}
replies:
  intent: {label: refund, confidence: 0.9}
  claim: {amount: 40, reason: It broke}
  pay: {receipt: R-1, order: A-17, amount: 25}
decisions:
  review: {decision: approved, data: {amount: 25}}
expect:
  path: [intent.refund, review.approved, pay]
  calls:
    - {tool: refund, args: {order: A-17, amount: 25}}
  outputs: {reply: Refunded. Receipt R-1.}
  that: claim.amount == 40
  max_model_calls: 2
