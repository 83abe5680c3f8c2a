"""What an offline run did: its steps, calls and requests, and where it could go no further."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from perdure.core.durations import parse_moment
from perdure.core.effects import Call, Failure, Outcome
from perdure.core.requests import Request
from perdure.core.resolve import Resolver
from perdure.core.run import Event
from perdure.core.state import State, Status
from perdure.core.usage import Usage
from perdure.core.values import Value

StepStatus = Literal["open", "finished", "failed", "skipped", "stopped"]
_STATUS: dict[str, StepStatus] = {
    "step_started": "open",
    "step_finished": "finished",
    "step_failed": "failed",
    "step_skipped": "skipped",
    "step_stopped": "stopped",
}


@dataclass(slots=True)
class Answer:
    """The outcome of a call, and when it came. `order` ranks what happened at the same time."""

    outcome: Outcome
    at: float
    order: int = 0


@dataclass(slots=True)
class Made:
    """A call with its resolved request. `approvals` are the approved requests that let it through."""

    call: Call
    step: str | None
    request: Any
    at: float
    key: str
    approvals: list[str]
    write: bool = False
    answer: Answer | None = None

    @property
    def id(self) -> str:
        return self.call.id

    @property
    def kind(self) -> str:
        return self.call.kind

    @property
    def name(self) -> str:
        """The tool's name, an HTTP method and address, or else the kind of call."""
        if self.kind == "http":
            return f"{self.request['method']} {self.request['url']}"
        return str(self.request["tool"]) if self.kind == "tool" else self.kind

    @property
    def outcome(self) -> Outcome:
        return self.answer.outcome if self.answer else Outcome()


@dataclass(slots=True)
class Said:
    """A decision. With no `groups`, whoever made it counts as one of the approvers."""

    body: dict[str, Any]
    at: float
    order: int = 0
    groups: dict[str, bool] | None = None


@dataclass(slots=True)
class Asked:
    """A request as it opened. Nothing but `said` came until `silent_until`; what came later is not known."""

    request: Request
    data: Any
    said: list[Said] = field(default_factory=list)
    silent_until: float = 0
    outcome: str | None = None
    effects: list[dict[str, Any]] = field(default_factory=list)
    """The calls that an approval was shown to stand before."""

    @classmethod
    def carried(cls, request: Request, data: Any, verdict: dict[str, Any]) -> Asked:
        """A request that was not asked, because an earlier try or run had this verdict on it."""
        outcome = verdict["decision"]
        said = [
            Said({"decision": "approved", "by": vote["by"], "comment": vote["comment"]}, parse_moment(vote["at"]))
            for vote in verdict["votes"]
        ]
        if outcome not in ("approved", "expired"):
            body = {"decision": outcome, "by": verdict["by"], "comment": verdict["comment"]}
            said.append(Said(body, max((one.at for one in said), default=0)))
        if said and verdict["data"] not in (None, {}):
            said[0].body["data"] = verdict["data"]
        return cls(request, data, said, math.inf, outcome)

    @property
    def name(self) -> str:
        """Its id, without the number of the try."""
        return self.request.id.partition("@")[0]

    @property
    def shown(self) -> dict[str, Any]:
        told = {"kind", "title", "approvers", "quorum", "barred"}
        return self.request.model_dump(include=told) | {"data": self.data}


@dataclass(frozen=True, slots=True)
class Gap:
    """A call, request, event or timer that nothing answered."""

    kind: Literal["call", "request", "event", "timer"]
    id: str
    step: str | None
    why: str


@dataclass(frozen=True, slots=True)
class Passage:
    """How a step went. `error` is the code of its failure."""

    status: StepStatus
    exits: tuple[str, ...] = ()
    result: Value | None = None
    error: str | None = None

    @property
    def is_settled(self) -> bool:
        """Whether the flow decided it. A stopped step only lost a race."""
        return self.status in ("finished", "failed", "skipped")

    def __str__(self) -> str:
        if self.exits:
            return f"left by {', '.join(self.exits)}"
        return f"failed ({self.error})" if self.error else self.status


def passages(events: list[Event]) -> dict[str, Passage]:
    """By step, in the order in which they began."""
    return {
        event["step"]: Passage(
            _STATUS[event["kind"]],
            tuple(event.get("exits", ())),
            event.get("result"),
            event.get("error", {}).get("code"),
        )
        for event in events
        if event["kind"] in _STATUS
    }


@dataclass
class Trace:
    """`resolver` gives the data of any value here. `seconds` is the time spent on calls, with no waiting in it."""

    resolver: Resolver
    status: Status = "waiting"
    outputs: dict[str, Any] | None = None
    error: Failure | None = None
    usage: Usage = field(default_factory=Usage)
    seconds: float = 0
    events: list[Event] = field(default_factory=list)
    calls: list[Made] = field(default_factory=list)
    requests: dict[str, Asked] = field(default_factory=dict)
    recalled: dict[str, Outcome] = field(default_factory=dict)
    gaps: list[Gap] = field(default_factory=list)
    state: State = field(init=False, repr=False)
    """Where the run came to rest."""

    @cached_property
    def steps(self) -> dict[str, Passage]:
        return passages(self.events)

    @property
    def path(self) -> list[str]:
        """The steps that ran to an end, each as `step` or `step.exit`."""
        return [
            f"{step}.{exit_}" if exit_ else step
            for step, passage in self.steps.items()
            if passage.status in ("finished", "failed")
            for exit_ in passage.exits or ("error" if passage.error else "",)
        ]

    @cached_property
    def last_calls(self) -> dict[str, Made]:
        """By id. A write that a person was asked about is issued more than once."""
        return {made.id: made for made in self.calls}

    async def data(self, value: Value | None) -> Any:
        return None if value is None else await self.resolver.resolve(value)
