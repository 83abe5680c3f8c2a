"""`loop`: repeat a body until a condition holds, a bounded number of times."""

from typing import Any, Literal

from pydantic import Field

from perdure.core.check import Check
from perdure.core.node import Condition
from perdure.core.step import Step
from perdure.core.types import ANY, INTEGER, Schema
from perdure.core.values import NULL, Value, inline
from perdure.nodes.repeating import Repeating


class Loop(Repeating):
    type: Literal["loop"] = "loop"
    until: Condition | None = None
    """Left out, the loop runs `max` rounds and ends normally."""
    max: int = Field(3, ge=1, le=1_000_000)

    BODY_NAMES = ("round", "previous")

    def exits(self) -> tuple[str, ...]:
        return ("exhausted",)

    def body_outputs(self) -> dict[str, Any]:
        return {**super().body_outputs(), "until": self.until}

    def check(self, check: Check) -> Schema:
        return check.body({"round": INTEGER, "previous": ANY})["result"]

    def start(self, step: Step) -> None:
        step.memo.update(round=0, result=NULL)
        self._next_round(step)

    def resume(self, step: Step, key: str, value: Value) -> None:
        memo = step.memo
        if key == "result":
            memo["result"] = value
            step.test(memo.pop("until"), "until")
        elif key != "until":
            memo["until"] = value["fields"]["until"]
            step.evaluate(value["fields"]["result"], "result")
        elif value["is"] or (memo["round"] == self.max and self.until is None):
            step.finish(memo["result"])
        elif memo["round"] == self.max:
            step.finish(memo["result"], "exhausted")
        else:
            self._next_round(step)

    def _next_round(self, step: Step) -> None:
        step.memo["round"] += 1
        number = step.memo["round"]
        step.spawn(str(number), {"round": inline(number), "previous": step.memo["result"]})
