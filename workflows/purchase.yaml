name: purchase
description: Gather quotes, get two of three approvals, order the cheapest, and wait for it to arrive.
inputs:
  item: string
  quantity: integer
nodes:
  quotes:
    type: map
    over: [north, east, west]
    nodes:
      quote:
        type: tool
        tool: activities.purchasing.quote
        args: {supplier: "{{ item }}", item: "{{ inputs.item }}"}
    result: "{{ quote }}"
  best:
    type: value
    value: "{{ quotes | sort(attribute='unit_price') | first }}"
  review:
    type: approval
    title: "Buy {{ inputs.item }} from {{ best.supplier }} at {{ best.unit_price }} each?"
    data: {quantity: "{{ inputs.quantity }}"}
    approvers: [finance, legal, operations]
    quorum: 2
    bar_starter: true
    remind: 1d
    escalate: {after: 2d, to: director}
    timeout: 7d
    notify:
      tool: activities.purchasing.tell
      args: {people: "{{ request.approvers }}", text: "{{ request.run }} ({{ request.event }}): {{ request.title }}"}
  order:
    type: tool
    after: review.approved
    tool: activities.purchasing.order
    args:
      supplier: "{{ best.supplier }}"
      item: "{{ inputs.item }}"
      quantity: "{{ review.data.quantity }}"
      unit_price: "{{ best.unit_price }}"
    undo:
      tool: activities.purchasing.cancel_order
      args: {order: "{{ order }}"}
  # Nothing follows `delivery.expired`, so goods that never come fail the run, and that calls off the order.
  delivery:
    type: wait
    after: order
    event: delivered
    output: {signed_by: string}
    timeout: 28d
  received: {type: value, value: "Order {{ order.id }} arrived, and {{ delivery.signed_by }} signed for it."}
  declined: {type: value, after: review.rejected, value: "Declined by {{ review.by }}. {{ review.comment }}"}
  lapsed: {type: value, after: review.expired, value: Nobody decided in time.}
  outcome: {type: join, of: [received, declined, lapsed]}
outputs:
  outcome: "{{ outcome }}"
on_failure:
  tool: activities.purchasing.tell
  args: {people: [operations], text: "{{ run.id }} failed: {{ error.message }}"}
