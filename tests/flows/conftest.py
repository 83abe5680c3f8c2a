from textwrap import dedent

import pytest

from perdure.config import load_config
from perdure.errors import FlowError
from perdure.flows import load_flow

TOOLS = """
from pydantic import BaseModel

from perdure.tools.decorator import tool


class Receipt(BaseModel):
    receipt: str
    note: str | None = None


@tool(effect="write", idempotent=True, approval=True)
def refund(order: str, amount: float) -> Receipt: ...


@tool
def send(text: str) -> None: ...


@tool(effect="read")
def find(order: str, limit: int = 5) -> list[Receipt]: ...
"""

SETTINGS = """
[mcp.desk]
command = "desk"
reads = ["get_*"]

[secrets.crm]
env = "CRM_KEY"
"""

REFUND = """\
name: refund
description: Sort a message; pay a refund once a person agrees.
inputs:
  message: string
  order: string
nodes:
  intent:
    type: classify
    text: "{{ inputs.message }}"
    labels:
      refund: The customer wants money back
      question: The customer asks about the product
  claim:
    type: llm
    after: intent.refund
    prompt: "How much does the customer ask for, and why? {{ inputs.message }}"
    output: {amount: number, reason: string}
  review:
    type: approval
    title: "Refund {{ claim.amount }} on order {{ inputs.order }}?"
    data: {amount: "{{ claim.amount }}"}
    timeout: 3d
  pay:
    type: tool
    after: review.approved
    tool: shop.refund
    args: {order: "{{ inputs.order }}", amount: "{{ review.data.amount }}"}
  paid: {type: value, value: "Refunded. Receipt {{ pay.receipt }}."}
  declined: {type: value, after: review.rejected, value: "Sorry: {{ review.comment }}"}
  explain: {type: llm, after: intent.question, prompt: "{{ inputs.message }}"}
  handoff: {type: value, after: intent.otherwise, value: A colleague will write to you.}
  reply: {type: join, of: [paid, declined, explain, handoff]}
outputs:
  reply: "{{ reply }}"
"""


class Project:
    def __init__(self, root):
        self.root = root
        self.write("shop.py", TOOLS)
        self.write("perdure.toml", SETTINGS)
        self.config = load_config(root)

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else dedent(text).lstrip("\n").encode())
        return path

    def load(self, text):
        return load_flow(self.write("workflows/main.yaml", text), self.config)

    def problems(self, text):
        try:
            self.load(text)
        except FlowError as error:
            return error.problems
        return []


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    return Project(tmp_path)


@pytest.fixture
def refund():
    return REFUND
