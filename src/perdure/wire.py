"""What passes through Temporal between the client, the workflow and the activities: names and payloads."""

from typing import Any

from temporalio.api.common.v1 import Payload
from temporalio.common import RawValue

from perdure.core.effects import Call, Lookup, Outcome, Record

RUN = "perdure.run"
CANARY = "perdure.canary"
CHECK = "perdure.check"

DECISION = "decision"
EVENT = "event"
PAUSE = "pause"
RESUME = "resume"
LATE_RESULT = "late_result"
MOVE = "move"

CALL = "perdure.call"
QUICK_CALL = "perdure.quick_call"
TAKE_OVER = "perdure.take_over"
LOOKUP = "perdure.lookup"
LOG = "perdure.log"
READY = "perdure.ready"
PUT = "perdure.put"
PAGE = "perdure.page"
SIGNAL_TIMES = "perdure.signal_times"
GROUPS = "perdure.groups"
PREPARE = "perdure.prepare"
OUTPUTS = "perdure.outputs"
MOVED = "perdure.moved"
JUDGE_CANARY = "perdure.judge_canary"
CHECK_CODE = "perdure.check_code"

CARRY_BYTES = 256 * 1024
"""A larger program or state is stored in pages."""
PAGE_BYTES = 1024 * 1024
_JSON = Payload(metadata={"encoding": b"json/plain"}).SerializeToString()


def pack(encoded: bytes) -> RawValue:
    """JSON as a payload. No data converter touches it, so any Temporal client and the UI read it as it is."""
    payload = Payload.FromString(_JSON)
    payload.data = encoded
    return RawValue(payload)


def pack_bytes(data: bytes) -> RawValue:
    return RawValue(Payload(metadata={"encoding": b"binary/plain"}, data=data))


class Offer(Record):
    """Goes with a call that the workflow's own worker may make. It is never recorded."""

    at: float
    task_began: float
    """Both by the monotonic clock of the one process that makes the offer and answers it."""
    expectant: bool = False
    """The run has a timer, a request, a wait or a queued call, and only a new workflow task can tell of those."""


class Job(Record):
    """The input of a call or a lookup. A call that is too large for the history is `stored` in pages.

    `step` is given only where it is not the call's id; a call that belongs to the run itself has an empty one.
    """

    lineage: str
    number: int = 0
    attempt: int = 1
    not_before: float | None = None
    offer: Offer | None = None
    user: str | None = None
    step: str | None = None
    call: Call | None = None
    stored: list[str] | None = None
    lookup: Lookup | None = None


class Answer(Record):
    """A worker's answer to the offer of a call. With no outcome, a queued activity must go on with it.

    `holder` is the task queue of the one worker where it is still running. `slow` says not to offer it again soon.
    """

    outcome: Outcome | None = None
    took: float = 0
    holder: str | None = None
    not_before: float | None = None
    slow: bool = False


class Pace(Record):
    """How the workflow divides a run into executions."""

    history_events: int
    rollovers: int = 0


class Batch(Record):
    """Events for the log, with the run's summary after them. A batch with a lower `fence` is older, and is dropped."""

    run: str
    flow: str
    lineage: str
    attempt: int
    fence: list[int]
    events: list[dict[str, Any]]
    summary: dict[str, Any]


class Move(Record):
    """A run as another version would have it after the first `seq` events. `events` tell of the steps that it adds."""

    version: str
    by: str
    seq: int
    program: str
    state: str
    events: list[dict[str, Any]] = []


class Launch(Record):
    """A flow to start by name, for a workflow that was started by a parent or a schedule."""

    flow: str
    inputs: dict[str, Any] = {}
    session: str | None = None
    user: str | None = None
    by: str | None = None
