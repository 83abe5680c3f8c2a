name: researcher
description: Ask a colleague who reads the code and old tickets how something works, or whether it has happened before.
inputs:
  question: string
nodes:
  work:
    type: agent
    system: Answer from the code and old tickets. Be brief, and give the source of each fact.
    prompt: "{{ inputs.question }}"
    tools: [activities.incidents.search_code, activities.incidents.search_tickets]
    max_turns: 6
  answer: {type: join, of: [work, work.exhausted]}
outputs:
  answer: "{{ answer }}"
