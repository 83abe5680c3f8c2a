"""`code`: Python in a sandbox, with no files, network or environment."""

from typing import Any, Literal

from perdure.core.check import Check
from perdure.core.node import Name, Node
from perdure.core.step import Step
from perdure.core.types import ANY, Schema, TypeSpec, to_schema
from perdure.core.values import fields, inline


class Code(Node):
    type: Literal["code"] = "code"
    code: str
    args: dict[Name, Any] = {}
    output: TypeSpec | None = None

    # The code itself is no template, so data can never become code.
    TEMPLATES = ("args",)
    ACTIVITY = "call"

    def check(self, check: Check) -> Schema:
        check.code(("code",), self.code, self.args)
        check.infer(("args",), self.args)
        return ANY if self.output is None else to_schema(self.output)

    def start(self, step: Step) -> None:
        schema = None if self.output is None else to_schema(self.output)
        step.call("code", fields(code=inline(self.code), args=step.render(self.args), output=inline(schema)))
