name: repair
inputs: {job: string}
defaults: {timeout: 3s, retry: {attempts: 40, delay: 100ms, max_delay: 1s, jitter: 100ms}}
nodes:
  careless: {type: tool, tool: tests.chaos.tools.leak, args: {label: "{{ inputs.job }}/careless"}}
  mail: {type: tool, tool: tests.chaos.tools.send, args: {label: "{{ inputs.job }}/mail", using: "{{ careless }}"}}
  broken: {type: tool, after: mail, tool: tests.chaos.tools.broken, args: {job: "{{ inputs.job }}"}}
  close: {type: llm, after: broken, prompt: "{{ inputs.job }}/close {{ mail }}"}
outputs: {said: "{{ [careless, mail, close] }}"}
