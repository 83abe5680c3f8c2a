name: map
inputs: {job: string, items: [integer]}
defaults: {timeout: 3s, retry: {attempts: 40, delay: 100ms, max_delay: 1s, jitter: 100ms}}
nodes:
  each:
    type: map
    over: "{{ inputs.items }}"
    concurrency: 4
    nodes:
      think: {type: llm, prompt: "{{ inputs.job }}/think{{ item }}"}
      save:
        type: tool
        tool: tests.chaos.tools.put
        args: {label: "{{ inputs.job }}/save{{ item }}", using: "{{ think }}"}
    result: "{{ [think, save] }}"
outputs: {said: "{{ each }}"}
