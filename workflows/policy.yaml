# First fill its knowledge base: perdure kb add policy workflows/policy.docs
name: policy
description: Answer a question on company policy from the handbook, with its source, or say that it is not known.
inputs:
  message: string
defaults:
  temperature: 0
nodes:
  question: {type: value, value: "{{ inputs.message | trim | truncate(2000) }}"}
  found: {type: retrieve, knowledge: policy, query: "{{ question }}", top_k: 3}
  draft:
    type: llm
    system: >-
      You answer questions on company policy in one or two sentences, in the language of the question.
      If the passages do not hold the answer, say so.
    prompt: "Question: {{ question }}"
    history: true
    cite: "{{ found }}"
    output: {type: string, minLength: 1, maxLength: 600}
  # An invented figure is the costliest mistake, and finding one needs no model.
  invented:
    type: code
    args:
      answer: "{{ draft.answer }}"
      known: "{{ draft.sources | map(attribute='text') | join(' ') }} {{ question }}"
    code: |
      import re

      def figures(text):
          bare = re.sub(r"\[[\d, ]+\]|(?<=\d),(?=\d\d\d)", "", text)
          return {float(figure) for figure in re.findall(r"[0-9]+(?:\.[0-9]+)?", bare)}

      sorted(figures(answer) - figures(known))
    output: [number]
  figures: {type: branch, cases: {wrong: invented | length > 0}}
  review:
    type: classify
    after: figures.otherwise
    system: |-
      You check a draft answer before it is sent.
      The question: {{ question | tojson }}
      The passages that it cites: {{ draft.sources | map(attribute='text') | tojson }}
    text: "{{ draft.answer }}"
    history: true
    labels:
      supported: It answers the question, and the passages say the same
      unsupported: It claims something that the passages do not say
      unanswered: It says that the passages do not hold the answer
      sensitive: It reveals a password or key, or one person's pay, health, address or identity number
    rules:
      sensitive:
        - '/(?<!\d)\d(?:[ -]?\d){12,18}(?!\d)/' # a card, account or identity number
        - '/\b\d{3}-\d\d-\d{4}\b/'
        - '/(?i)(password|passcode|api key|密码)\s*(is|[:：=是为])\s*(?=[!-~]*\d)[!-~]{6}/'
  answer:
    type: value
    after: review.supported
    value:
      text: "{{ draft.answer }}"
      sources: "{{ draft.sources | map(attribute='source') | unique }}"
  doubted: {type: join, of: [figures.wrong, review.unsupported, review.otherwise, review.error, draft.error]}
  unconfirmed:
    type: value
    after: doubted
    value:
      text: I could not confirm an answer. Please read the closest policy, or ask HR.
      sources: ["{{ found[0].source }}"]
  withheld:
    type: value
    after: review.sensitive
    value: {text: "The answer would reveal sensitive information, so please ask HR.", sources: []}
  nothing: {type: join, of: [found.empty, review.unanswered]}
  unknown:
    type: value
    after: nothing
    value: {text: "I don't know: I found nothing on that in the policies. Please ask HR.", sources: []}
  said: {type: join, of: [answer, unconfirmed, withheld, unknown]}
outputs:
  reply: "{{ said.text }}{% if said.sources %} (Source: {{ said.sources | join(', ') }}){% endif %}"
  sources: "{{ said.sources }}"
