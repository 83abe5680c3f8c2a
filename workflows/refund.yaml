name: refund
description: Sort a customer's message, and pay a refund once a person agrees.
inputs:
  message: string
  order: string
defaults: {temperature: 0, max_tokens: 300}
nodes:
  intent:
    type: classify
    text: "{{ inputs.message }}"
    labels:
      refund: The customer wants money back
      question: The customer asks about the product
  claim:
    type: llm
    after: intent.refund
    prompt: "How much does the customer ask for, and why? {{ inputs.message }}"
    output: {amount: number, reason: string}
  review:
    type: approval
    title: "Refund {{ claim.amount }} on order {{ inputs.order }}?"
    data: {amount: "{{ claim.amount }}"}
    timeout: 3d
  pay:
    type: tool
    after: review.approved
    tool: activities.billing.refund
    args: {order: "{{ inputs.order }}", amount: "{{ review.data.amount }}"}
  paid: {type: value, value: "Refunded. Receipt {{ pay.receipt }}."}
  declined: {type: value, after: review.rejected, value: "Sorry: {{ review.comment }}"}
  explain: {type: llm, after: intent.question, prompt: "{{ inputs.message }}"}
  handoff: {type: value, after: intent.otherwise, value: A colleague will write to you.}
  reply: {type: join, of: [paid, declined, explain, handoff]}
outputs:
  reply: "{{ reply }}"
