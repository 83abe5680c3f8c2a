name: writing
description: Outline, draft and check a short text. If no draft passes, a person has the last word.
inputs:
  topic: string
  words: {type: integer, minimum: 10, maximum: 1000, default: 120, description: The most words in the text}
defaults:
  system: You are a careful writer who uses plain words.
  temperature: 0.3
nodes:
  outline:
    type: llm
    prompt: "Give two or three short points to make in a text about: {{ inputs.topic }}"
    output: {points: {type: array, items: {type: string, maxLength: 120}, minItems: 2, maxItems: 3}}
  rounds:
    type: loop
    max: 3
    nodes:
      draft:
        type: llm
        prompt: |-
          Write one paragraph of at most {{ inputs.words }} words about: {{ inputs.topic }}
          Make these points: {{ outline.points | join('; ') }}
          {%- if previous %}

          Your last draft: {{ previous.text }}
          Write it again, and fix this: {{ previous.problem }}
          {%- endif %}
      # Counting is no job for a model, and a draft that is too long needs no further check.
      too_long:
        type: value
        if: draft | wordcount > inputs.words
        value: {ok: false, problem: "It has {{ draft | wordcount }} words. Use at most {{ inputs.words }}."}
      critique:
        type: llm
        if: draft | wordcount <= inputs.words
        temperature: 0
        prompt: |-
          {{ draft }}

          Is the text above clear, and does it make these points: {{ outline.points | join('; ') }}?
          If not, name its main problem in a few words.
        output: {ok: boolean, problem: {type: string, maxLength: 200}}
      check: {type: join, of: [too_long, critique]}
    until: check.ok
    result: {text: "{{ draft }}", problem: "{{ check.problem }}"}
  review:
    type: approval
    after: rounds.exhausted
    title: "No draft passed its check. Edit and approve the last one, or reject it. {{ rounds.problem }}"
    data: {text: "{{ rounds.text }}"}
  passed: {type: value, value: {text: "{{ rounds.text }}", accepted_by: the check}}
  edited: {type: value, value: {text: "{{ review.data.text }}", accepted_by: "{{ review.by }}"}}
  final: {type: join, of: [passed, edited]}
outputs:
  text: "{{ final.text }}"
  accepted_by: "{{ final.accepted_by }}"
