name: agent
inputs: {job: string}
defaults: {timeout: 3s, retry: {attempts: 40, delay: 100ms, max_delay: 1s, jitter: 100ms}}
nodes:
  work:
    type: agent
    prompt: "{{ inputs.job }}/turn"
    tools: [tests.chaos.tools.read, tests.chaos.tools.pay]
outputs: {said: "{{ work }}"}
