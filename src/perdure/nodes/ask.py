"""`ask`: collect a typed answer from a person."""

from typing import Literal

from perdure.core.check import Check
from perdure.core.step import Step
from perdure.core.types import Schema, TypeSpec, to_schema
from perdure.core.values import NULL, Value, inline
from perdure.nodes.asking import Asking


class Ask(Asking):
    type: Literal["ask"] = "ask"
    output: TypeSpec = "string"

    def exits(self) -> tuple[str, ...]:
        return ("expired",)

    def check(self, check: Check) -> Schema:
        self.check_asking(check)
        return to_schema(self.output)

    def start(self, step: Step) -> None:
        step.peek(self.heading(step), "heading")

    def resume(self, step: Step, key: str, value: Value) -> None:
        if key == "heading":
            step.ask(self.request(step, "ask", value["is"], accepts=to_schema(self.output)))
        elif value["is"]["decision"] == "expired":
            step.finish(NULL, "expired")
        else:
            step.finish(inline(value["is"]["data"]))
