"""`branch`: leave by the first case whose condition is true."""

from typing import Any, Literal

from pydantic import Field

from perdure.core.check import Check
from perdure.core.node import Condition, Node
from perdure.core.step import Step
from perdure.core.types import STRING, Schema
from perdure.core.values import Value, inline
from perdure.nodes.exits import OTHERWISE, ExitName


class Branch(Node):
    type: Literal["branch"] = "branch"
    cases: dict[ExitName, Condition] = Field(min_length=1, max_length=200)

    TEMPLATES = ("cases",)

    def exits(self) -> tuple[str, ...]:
        return (*self.cases, OTHERWISE)

    def normal_exits(self) -> tuple[str, ...]:
        return self.exits()

    def required_exits(self) -> tuple[str, ...]:
        return self.exits()

    def exits_for(self, result: Any) -> tuple[str, ...] | None:
        return (result,) if result in self.exits() else None

    def check(self, check: Check) -> Schema:
        for name, condition in self.cases.items():
            check.infer(("cases", name), condition)
        return {**STRING, "enum": list(self.exits())}

    def start(self, step: Step) -> None:
        self._try(step, 0)

    def resume(self, step: Step, key: str, value: Value) -> None:
        if value["is"]:
            self._leave(step, self.exits()[int(key)])
        else:
            self._try(step, int(key) + 1)

    def _try(self, step: Step, index: int) -> None:
        # One at a time, so that an earlier case can guard what a later one reads.
        if index < len(self.cases):
            step.test(step.render(list(self.cases.values())[index]), str(index))
        else:
            self._leave(step, OTHERWISE)

    def _leave(self, step: Step, name: str) -> None:
        step.finish(inline(name), name)
