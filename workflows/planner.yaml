name: planner
description: Plan how to answer a question about the shop's systems, and hand the parts to two other agents.
inputs:
  goal: string
budget: {tokens: 500000}
nodes:
  lead:
    type: agent
    system: >-
      You lead two colleagues and look nothing up yourself. Write a short plan, give each colleague one clear
      question at a time, revise the plan as you learn, and then answer with the sources that they gave you.
    prompt: "{{ inputs.goal }}"
    tools: [update_plan, "flow:team/analyst", "flow:team/researcher"]
    max_turns: 12
  answer: {type: join, of: [lead, lead.exhausted]}
outputs:
  answer: "{{ answer }}"
