name: investigate
description: Find the three likeliest causes of an incident, and file a ticket once a person agrees.
inputs:
  incident: string
budget: {tokens: 300000}
nodes:
  search:
    type: agent
    system: >-
      You investigate incidents. Search the logs, the code and old tickets before you conclude.
      Give three causes, the likeliest first. As evidence, quote only what a tool returned, with its source.
    prompt: "{{ inputs.incident }}"
    tools:
      - activities.incidents.search_logs
      - activities.incidents.search_code
      - activities.incidents.search_tickets
    max_turns: 15
    output:
      causes:
        type: array
        minItems: 3
        maxItems: 3
        items:
          type: object
          properties:
            cause: {type: string, maxLength: 300}
            evidence: {type: string, maxLength: 500}
          required: [cause, evidence]
          additionalProperties: false
  # Out of turns, the agent still answers with what it has.
  found: {type: join, of: [search, search.exhausted]}
  review:
    type: approval
    title: File this ticket?
    data:
      title: "{{ inputs.incident }}"
      body: |-
        1. {{ found.causes[0].cause }} ({{ found.causes[0].evidence }})
        2. {{ found.causes[1].cause }} ({{ found.causes[1].evidence }})
        3. {{ found.causes[2].cause }} ({{ found.causes[2].evidence }})
    timeout: 3d
  file:
    type: tool
    after: review.approved
    tool: activities.incidents.file_ticket
    args: {title: "{{ review.data.title }}", body: "{{ review.data.body }}"}
outputs:
  causes: "{{ found.causes }}"
  ticket: "{{ file.ticket }}"
