"""Everything that a run is between two steps. It is plain JSON, so it crosses continue-as-new at any point."""

from collections import deque
from typing import Any, Literal

from pydantic import Field

from perdure.core.effects import Call, Failure, Lookup, Outcome, Record
from perdure.core.requests import Request
from perdure.core.usage import UNUSED, Usage
from perdure.core.values import NULL, Value, chain

FORMAT = 1

Ending = Literal["completed", "failed", "cancelled"]
Status = Literal["running", "waiting", "completed", "failed", "cancelled"]


class Origin(Record):
    """What a run was started with. `attempt` counts tries. Forks share a `lineage`, and so a journal."""

    id: str
    lineage: str
    inputs: Value
    started_at: float
    attempt: int = 1
    first_seq: int = 0
    """The length of the log when this try began."""
    scheduled_at: float | None = None
    session: str | None = None
    user: str | None = None
    starters: list[str] = Field(default_factory=list)
    """Who started the run, and the runs that it was forked from."""
    reruns: dict[str, str] = Field(default_factory=dict)
    """Steps that must not reuse earlier results, each with the salt that sets its calls apart."""
    overrides: dict[str, Value] = Field(default_factory=dict)
    """Steps whose result a person replaced."""
    forked_from: str | None = None
    history: Value | None = None
    """The session as it stood before this run's message: `{summary, turns: [{user, assistant}]}`."""

    @property
    def recalls(self) -> bool:
        return self.attempt > 1 or self.forked_from is not None


class Carried(Record):
    """What one try of a run hands to the next."""

    seq: int = 0
    usage: Usage = UNUSED
    budget: dict[str, float] = Field(default_factory=dict)
    """Limits that a person raised."""
    mailbox: list[dict[str, Any]] = Field(default_factory=list)
    """Events that came before anything waited for them."""
    event_ids: list[str] = Field(default_factory=list)
    undo: Value | None = None
    """The writes to undo, from a try that completed and may yet be repaired."""


class Ended(Record):
    """A node that is over. With no exits it was skipped."""

    exits: list[str] = Field(default_factory=list)
    result: Value = Field(default_factory=NULL.copy)
    error: Value | None = None
    approved: bool = False


class Scope(Record):
    """One pass through a body or a flow. Its id is the prefix of its steps' ids."""

    flow: str
    path: list[str]
    names: dict[str, Value]
    unmet: dict[str, int]
    """For each node that has not begun: how many earlier ones are not over."""
    task: int
    step: str | None = None
    ended: dict[str, Ended] = Field(default_factory=dict)
    approved: bool = False
    depth: int = 0


class Running(Record):
    """A step that has begun and is not over. `memo` belongs to its node kind."""

    scope: str
    node: str
    since: float
    approved: bool = False
    begun: bool = False
    tasks: list[int] = Field(default_factory=list)
    memo: dict[str, Any] = Field(default_factory=dict)
    usage: Usage = UNUSED
    attempts: int = 0
    reused: bool = False
    substituted: bool = False
    crashed: bool = False


class Task(Record):
    """One thing that a step waits for. When it has an outcome, the handler named `then` gets it, with `note`."""

    step: str | None
    then: str
    note: Any = None
    call: Call | None = None
    lookup: Lookup | None = None
    request: Request | None = None
    event: str | None = None
    scope: str | None = None
    due: float | None = None
    sleep: bool = False
    outcome: Outcome | None = None


class State(Record):
    format: int
    origin: Origin
    carried: Carried
    now: float
    scopes: dict[str, Scope] = Field(default_factory=dict)
    steps: dict[str, Running] = Field(default_factory=dict)
    tasks: dict[int, Task] = Field(default_factory=dict)
    last_task: int = 0
    agenda: deque[int | tuple[str, str]] = Field(default_factory=deque)
    """Tasks that have an outcome, and nodes (by scope and name) that are ready."""
    paused: bool = False
    undo: Value = Field(default_factory=chain)
    undo_storing: int = 0
    """How many entries of the undo chain's tail are on their way to storage."""
    undo_begun: bool = False
    late_results: list[str] = Field(default_factory=list)
    """Calls whose result reached the journal after their attempt had been given up."""
    ending: Ending | None = None
    over: bool = False
    outputs: Value | None = None
    error: Failure | None = None
    warnings: list[dict[str, Any]] = Field(default_factory=list)
    repairable: bool = False
    skipped: dict[str, str] = Field(default_factory=dict)
