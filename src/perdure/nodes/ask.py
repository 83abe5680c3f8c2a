"""`ask`: collect a typed answer from a person."""

from typing import Any, Literal

from perdure.core.check import Check
from perdure.core.step import Step
from perdure.core.types import Schema, TypeSpec, to_schema
from perdure.core.values import NULL, Value, inline
from perdure.nodes.asking import Asking
from perdure.nodes.hearing import DROPPED, MOVED_ON, Hearing


class Ask(Asking):
    type: Literal["ask"] = "ask"
    output: TypeSpec = "string"

    def exits(self) -> tuple[str, ...]:
        return ("expired",) if self.approvers else ("expired", DROPPED)

    def check(self, check: Check) -> Schema:
        self.check_asking(check)
        return to_schema(self.output)

    def start(self, step: Step) -> None:
        step.peek(self.heading(step), "heading")

    def resume(self, step: Step, key: str, value: Value) -> None:
        if key == "heading":
            step.memo["heading"] = value["is"]
            self._open(step, "")
        elif Hearing.is_for(key, value):
            self._hear(step, key, value)
        elif value["is"]["decision"] == "expired":
            step.finish(NULL, "expired")
        else:
            step.finish(inline(value["is"]["data"]))

    def _open(self, step: Step, key: str) -> None:
        step.ask(self.request(step, "ask", step.memo["heading"], accepts=to_schema(self.output)), key)

    def _hear(self, step: Step, key: str, value: Value) -> None:
        heading: dict[str, Any] = step.memo["heading"]
        if (heard := Hearing(step, heading["title"], to_schema(self.output)).resume(key, value)) is None:
            return
        if heard.kind == "answer":
            step.finish(inline(heard.value))
        elif heard.kind == "unclear":
            self._open(step, f"again{step.memo['heard']}")
        else:
            # Not a cancellation, which would undo what the run has already done for the user.
            step.note(DROPPED)
            step.finish(NULL, DROPPED) if step.is_wired(DROPPED) else step.skip(MOVED_ON)
