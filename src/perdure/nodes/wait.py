"""`wait`: for a while, until a moment, or for a named event from outside."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from perdure.core.check import Check
from perdure.core.durations import parse_duration, parse_moment
from perdure.core.effects import Failure
from perdure.core.node import Node
from perdure.core.step import Step
from perdure.core.types import ANY, STRING, Schema, TypeSpec, to_schema
from perdure.core.values import NULL, Value, inline
from perdure.nodes.flow import conforming


class Wait(Node):
    type: Literal["wait"] = "wait"
    for_: str | None = Field(None, alias="for")
    until: str | None = None
    event: str | None = None
    output: TypeSpec | None = None
    """The type of the event's data."""

    TEMPLATES = ("for_", "until", "event")
    ASKS = True

    @model_validator(mode="after")
    def _one_reason(self) -> Self:
        if [self.for_, self.until, self.event].count(None) != 2:
            raise ValueError("give exactly one of 'for', 'until' and 'event'")
        if self.event is None and (self.timeout or self.output):
            raise ValueError("'timeout' and 'output' go with 'event'")
        return self

    def exits(self) -> tuple[str, ...]:
        return ("expired",) if self.event else ()

    def check(self, check: Check) -> Schema:
        key, template = self._reason()
        check.expect((key,), template, STRING)
        if key != "event" and "{" not in template:
            try:
                self._moment(template, 0)
            except ValueError as error:
                check.problem((key,), "bad_setting", f"{error}.")
        return {"type": "null"} if self.event is None else self._schema()

    def start(self, step: Step) -> None:
        step.peek(step.render(self._reason()[1]), "reason")

    def resume(self, step: Step, key: str, value: Value) -> None:
        if key == "reason" and self.event is not None:
            step.memo.update(event=str(value["is"]), deadline=step.after(self.timeout), heard=0)
            self._listen(step)
        elif key == "reason":
            try:
                step.sleep(self._moment(value["is"], step.now), value["is"])
            except ValueError as error:
                step.fail_with("wrong_type", f"{error}.")
        elif key.isdigit():
            step.evaluate(conforming(value=value, schema=inline(self._schema())), "checked")
        else:
            step.finish(value)

    def recover(self, step: Step, key: str, error: Failure) -> None:
        if key == "checked":
            # A sender's mistake must not end a run that has waited for days.
            step.warn(error.code, f"An event '{step.memo['event']}' was set aside. {error.message}")
            self._listen(step)
        elif key.isdigit():
            step.finish(NULL, "expired")
        else:
            step.fail(error)

    def _listen(self, step: Step) -> None:
        step.memo["heard"] += 1
        step.listen(step.memo["event"], step.memo["deadline"], str(step.memo["heard"]))

    def _reason(self) -> tuple[str, str]:
        given = {"for": self.for_, "until": self.until, "event": self.event}
        return next((key, template) for key, template in given.items() if template is not None)

    def _moment(self, written: Any, now: float) -> float:
        return parse_moment(written) if self.for_ is None else now + parse_duration(written)

    def _schema(self) -> Schema:
        return ANY if self.output is None else to_schema(self.output)
