name: analyst
description: Ask a colleague who reads the logs what happened, and when.
inputs:
  question: string
nodes:
  work:
    type: agent
    system: Answer from the logs. Be brief, and give the source of each fact.
    prompt: "{{ inputs.question }}"
    tools: [activities.incidents.search_logs]
    max_turns: 6
  answer: {type: join, of: [work, work.exhausted]}
outputs:
  answer: "{{ answer }}"
