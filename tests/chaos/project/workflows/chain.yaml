name: chain
inputs: {job: string, last: string}
defaults: {timeout: 3s, retry: {attempts: 40, delay: 100ms, max_delay: 1s, jitter: 100ms}}
nodes:
  draft: {type: llm, prompt: "{{ inputs.job }}/draft"}
  look: {type: tool, tool: tests.chaos.tools.read, args: {label: "{{ inputs.job }}/look", using: "{{ draft }}"}}
  save: {type: tool, tool: tests.chaos.tools.put, args: {label: "{{ inputs.job }}/save", using: "{{ look }}"}}
  rest: {type: wait, after: save, for: 500ms}
  mail:
    type: tool
    after: rest
    tool: tests.chaos.tools.send
    args: {label: "{{ inputs.job }}/mail", using: "{{ save }}"}
  close: {type: llm, prompt: "{{ inputs.job }}/{{ inputs.last }} {{ mail }}"}
outputs: {said: "{{ [draft, look, save, mail, close] }}"}
