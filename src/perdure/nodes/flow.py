"""`flow`: run another flow as a part of this run."""

from typing import Any, Literal

from perdure.core.check import Check, Place
from perdure.core.node import Node
from perdure.core.step import Step
from perdure.core.types import Schema, conform
from perdure.core.values import Value, computed, inline


@computed("conform")
def conforming(value: Any, schema: Schema) -> Any:
    return conform(value, schema)


class Subflow(Node):
    type: Literal["flow"] = "flow"
    flow: str
    inputs: dict[str, Any] | str = {}

    TEMPLATES = ("inputs",)

    def subflows(self) -> list[tuple[Place, str]]:
        return [(("flow",), self.flow)]

    def action(self) -> tuple[str, Any]:
        return f"flow {self.flow}", self.inputs

    def check(self, check: Check) -> Schema:
        inputs, outputs = check.flow(("flow",), self.flow)
        check.expect(("inputs",), self.inputs, inputs)
        return outputs

    def start(self, step: Step) -> None:
        schema = step.subflow(self.flow).input_schema
        step.evaluate(conforming(value=step.render(self.inputs), schema=inline(schema)), "inputs")

    def resume(self, step: Step, key: str, value: Value) -> None:
        if key == "inputs":
            step.enter(self.flow, value)
        else:
            step.finish(value)
