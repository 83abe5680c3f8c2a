"""`approval`: wait until people approve or reject. Silence never approves."""

from typing import Any, Literal

from pydantic import Field

from perdure.core.check import Check
from perdure.core.requests import edited
from perdure.core.step import Step
from perdure.core.types import STRING, Schema, array_of, object_of, shape_of
from perdure.core.values import Value, computed, fields, inline
from perdure.errors import PerdureError
from perdure.nodes.asking import Asking

_VOTE = object_of({"by": STRING, "comment": STRING, "at": STRING})


@computed("approval.shape")
def _shape(data: Any) -> Schema:
    if not isinstance(data, dict):
        raise PerdureError("wrong_type", "An approval's 'data' must be an object, such as {amount: ...}.")
    return shape_of(data)


class Approval(Asking):
    type: Literal["approval"] = "approval"
    data: dict[str, Any] | str = {}
    quorum: int = Field(1, ge=1, le=100)
    bar_starter: bool = False
    """Whoever started the run may not decide."""

    TEMPLATES = (*Asking.TEMPLATES, "data")

    def exits(self) -> tuple[str, ...]:
        return ("approved", "rejected", "expired")

    def normal_exits(self) -> tuple[str, ...]:
        return ("approved",)

    def exits_for(self, result: Any) -> None:
        """Only a decision gives an approval its result."""

    def check(self, check: Check) -> Schema:
        self.check_asking(check)
        self._check_quorum(check)
        data = check.expect(("data",), self.data, {"type": "object"})
        decision = {**STRING, "enum": list(self.exits())}
        return object_of(
            {"decision": decision, "by": STRING, "comment": STRING, "data": data, "votes": array_of(_VOTE)}
        )

    def _check_quorum(self, check: Check) -> None:
        names = [*self.approvers, *(self.escalate.to if self.escalate else ())]
        if not self.approvers or any("{" in name for name in names):
            return
        people = check.people(names)
        if len(people) < self.quorum:
            message = f"It needs {self.quorum} approvals, but only {len(people)} people may give one."
            check.problem(("quorum",), "bad_setting", message, "Add approvers, or define the group in perdure.toml.")

    def start(self, step: Step) -> None:
        step.evaluate(step.render(self.data), "data")

    def resume(self, step: Step, key: str, value: Value) -> None:
        if key == "data":
            step.memo["data"] = value
            step.peek(fields(heading=self.heading(step), shape=_shape(data=value)), "heading")
        elif key == "heading":
            rules = {"quorum": self.quorum, "barred": step.starters if self.bar_starter else []}
            accepts = step.declared_data or value["is"]["shape"]
            step.ask(
                self.request(step, "approval", value["is"]["heading"], data=step.memo["data"], accepts=accepts, **rules)
            )
        else:
            verdict = value["is"]
            if verdict["decision"] == "rejected":
                step.report_rejection(verdict["by"], verdict["comment"])
            said = {name: inline(verdict[name]) for name in ("decision", "by", "comment", "votes")}
            data = edited(data=step.memo["data"], edits=inline(verdict["data"] or {}))
            step.finish(fields(**said, data=data), verdict["decision"], approved=verdict["decision"] == "approved")
