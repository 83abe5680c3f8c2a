"""`value`: shape data with expressions."""

from typing import Any, Literal

from perdure.core.check import Check
from perdure.core.node import Node
from perdure.core.step import Step
from perdure.core.types import Schema


class Value(Node):
    type: Literal["value"] = "value"
    value: Any

    TEMPLATES = ("value",)

    def check(self, check: Check) -> Schema:
        return check.infer(("value",), self.value)

    def start(self, step: Step) -> None:
        step.finish(step.render(self.value))
