"""The settings that every node which waits for a person shares."""

from typing import Any, ClassVar

from pydantic import Field

from perdure.core.check import Check
from perdure.core.hooks import Hooks
from perdure.core.node import Names, Node, Period, Settings
from perdure.core.plain import as_text
from perdure.core.requests import Request, RequestKind
from perdure.core.step import Step
from perdure.core.types import ANY, STRING, array_of, object_of, optional, union
from perdure.core.values import Value, computed, fields, inline
from perdure.errors import PerdureError

TITLE_CHARS = 10_000

_NOTICE = object_of(
    {"id": STRING, "run": STRING, "event": STRING, "title": STRING, "data": ANY}
    | {"approvers": array_of(STRING), "deadline": optional(STRING)}
)


class Escalation(Settings):
    after: Period
    to: Names = Field(min_length=1)


@computed("asking.heading")
def _heading(title: Any, approvers: list[Any], later: list[Any]) -> dict[str, Any]:
    def people(given: list[Any]) -> list[str]:
        names = [name for entry in given for name in (entry if isinstance(entry, list) else [entry])]
        # An empty list lets anyone decide, so data must not be able to produce one.
        if given and not (names and all(isinstance(name, str) and name.strip() for name in names)):
            raise PerdureError("wrong_type", f"Approvers must be names, but they came to {as_text(names)[:200]}.")
        return names

    if len(text := as_text(title)) > TITLE_CHARS:
        raise PerdureError("too_large", f"The title is over {TITLE_CHARS:,} characters. Put long text in 'data'.")
    return {"title": text, "approvers": people(approvers), "escalate_to": people(later)}


def check_someone(check: Check, node: Node, approvers: list[str]) -> None:
    if "approvers" in node.model_fields_set and not approvers:
        fix = "Name someone, or leave it out to let anyone decide."
        check.problem(("approvers",), "bad_setting", "'approvers' is empty.", fix)


class Asking(Node):
    title: str
    approvers: Names = []
    remind: Period | None = None
    escalate: Escalation | None = None
    notify: Hooks = []

    TEMPLATES: ClassVar[tuple[str, ...]] = ("title", "approvers", "escalate", "notify")
    LOCALS = {"notify": ("request",)}
    ASKS = True

    def check_asking(self, check: Check) -> None:
        check.infer(("title",), self.title)
        people = array_of(union(STRING, array_of(STRING)))
        check.expect(("approvers",), self.approvers, people)
        check_someone(check, self, self.approvers)
        if self.escalate:
            check.expect(("escalate", "to"), self.escalate.to, people)
            if self.timeout and self.escalate.after >= self.timeout:
                message = "The request would expire before it escalates."
                check.problem(("escalate", "after"), "bad_setting", message, "Make it shorter than 'timeout'.")
        for index, hook in enumerate(self.notify):
            hook.check(check, ("notify", index), {"request": _NOTICE})

    def heading(self, step: Step) -> Value:
        later = step.render(self.escalate.to if self.escalate else [])
        return _heading(title=step.render(self.title), approvers=step.render(self.approvers), later=later)

    def request(self, step: Step, kind: RequestKind, heading: dict[str, Any], **more: Any) -> Request:
        return Request.of(
            kind,
            deadline=step.after(self.timeout),
            remind=self.remind,
            escalate_at=step.after(self.escalate.after if self.escalate else None),
            **heading,
            **more,
        )

    def announce(self, step: Step, request: Request, event: str) -> None:
        known = {"id": request.id, "run": step.run_id, "event": event, "title": request.title}
        known_values = {name: inline(data) for name, data in {**known, **request.audience()}.items()}
        notice = fields(**known_values, data=request.shown())
        for index, hook in enumerate(self.notify):
            # A fork shares its journal, and without the run's id its notices would pass for sent.
            call_id = f"{request.id}:notify{request.notices}-{index}:{step.run_id}"
            step.tell(hook, call_id, {"request": notice}, "{{ request }}")
