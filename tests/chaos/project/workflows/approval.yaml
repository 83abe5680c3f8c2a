name: approval
inputs: {job: string}
nodes:
  claim:
    type: llm
    prompt: "{{ inputs.job }}/claim"
    timeout: 3s
    retry: {attempts: 40, delay: 100ms, max_delay: 1s, jitter: 100ms}
  review: {type: approval, title: "{{ claim }}", data: {label: "{{ inputs.job }}/pay"}}
  pay: {type: tool, tool: tests.chaos.tools.pay, args: {label: "{{ review.data.label }}", using: "{{ claim }}"}}
outputs: {said: "{{ [claim, pay | default(none)] }}"}
