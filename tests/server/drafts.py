"""A flow file as a person writes it, and its tools."""

from pydantic import TypeAdapter

from perdure.server.editing.edits import Edit, edited

FILE = "workflows/main.yaml"
FLOW = """\
# Pays refunds.
name: main
inputs:
    message: string   # as the customer wrote it
    lines: [{sku: string, price: number}]
nodes:
    # Sorted first.
    intent:
        type: classify
        text: '{{ inputs.message }}'
        labels: { refund: Wants money,   question: Asks }
        ends: [otherwise]

    claim:
        type: llm
        after: intent.refund
        prompt: >-  # folded by hand
            The claim in {{ inputs.message }},
            please.
        output: {amount: number, claim: string}

    # Never rounded.
    each:
        type: map
        if: claim.amount > 0
        over: "{{ inputs.lines }}"
        nodes:
            share: {type: value, value: "{{ item.price / claim.amount }}"}

    explain: {type: llm, after: intent.question, prompt: "{{ inputs['message'] }}"}

    reply: {type: join, of: [claim, explain]}
outputs:
    said: "A claim: {{ claim.claim | default('claim') }}"  # the end
"""
TOOLS = '''\
    from pathlib import Path
    from perdure import tool

    @tool
    def pay(order: str, amount: float = 1) -> str:
        """Pay money back."""
        Path(__file__).with_name("paid").touch()
        return "receipt"

    @tool(effect="read", approval=True)
    def salary(person: str) -> int:
        return 12345
'''


def edit(text, *edits):
    return edited(text, FILE, TypeAdapter(list[Edit]).validate_python(edits))
