"""How the workflow runs activities."""

import zlib
from datetime import timedelta
from typing import Any

from temporalio import workflow
from temporalio.common import RawValue, RetryPolicy
from temporalio.exceptions import ActivityError, ApplicationError, CancelledError, FailureError

from perdure import wire
from perdure.core.effects import Doubt, Failure, Outcome
from perdure.core.plain import decode, encode

HEARTBEAT_TIMEOUT = timedelta(seconds=6)

# The activity counts real attempts and sets each delay. This interval follows only a dead worker.
_CALL_RETRIES = RetryPolicy(initial_interval=timedelta(milliseconds=200), maximum_interval=timedelta(seconds=5))
_UNTIL_IT_WORKS = RetryPolicy(initial_interval=timedelta(milliseconds=500), maximum_interval=timedelta(seconds=5))
_ONCE = RetryPolicy(maximum_attempts=1)

# What one of each adds to a history, rounded up. The SDK's own count can differ between a run and its replay.
_QUEUED_EVENTS, _LOCAL_EVENTS, _EVENT_BYTES = 6, 1, 200
HISTORY_BYTES = 8 * 2**20
TASK_BYTES = 2**20
"""What one workflow task may send, well under the 4 MiB at which the server ends the run."""
_COMMAND_BYTES = 5000


class Effects:
    """Runs activities, and keeps count of what they add to the history and to the current workflow task."""

    def __init__(self) -> None:
        self.history_events = 0
        self.history_bytes = 0
        self.task_bytes = 0

    def count(self, events: int, payload_bytes: int = 0) -> None:
        self.history_events += events
        self.history_bytes += payload_bytes + events * _EVENT_BYTES

    def start_call(self, activity_id: str, job: bytes) -> workflow.ActivityHandle[RawValue]:
        self.count(_QUEUED_EVENTS, len(job) + 2048)
        self.task_bytes += len(job) + _COMMAND_BYTES
        return workflow.start_activity(
            wire.CALL,
            wire.pack(job),
            result_type=RawValue,
            activity_id=activity_id,
            # The activity enforces the node's own timeouts, and its heartbeats show that it is alive.
            start_to_close_timeout=timedelta(days=3650),
            heartbeat_timeout=HEARTBEAT_TIMEOUT,
            retry_policy=_CALL_RETRIES,
            cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
        )

    async def queued(self, name: str, argument: bytes = b"null", seconds: float = 10) -> bytes:
        result: RawValue = await workflow.execute_activity(
            name,
            wire.pack(argument),
            result_type=RawValue,
            start_to_close_timeout=timedelta(seconds=seconds),
            retry_policy=_UNTIL_IT_WORKS,
        )
        self.count(_QUEUED_EVENTS, len(argument) + len(result.payload.data))
        self.task_bytes = 0
        return result.payload.data

    async def local(self, name: str, *arguments: bytes) -> bytes:
        """Its arguments never enter the history, so they may be of any size."""
        failures = 0
        while True:
            self.task_bytes += _COMMAND_BYTES
            try:
                result: RawValue = await workflow.execute_local_activity(
                    name,
                    args=[wire.pack(argument) for argument in arguments],
                    result_type=RawValue,
                    start_to_close_timeout=timedelta(seconds=60),
                    retry_policy=_ONCE,
                )
            except FailureError:
                # A local activity's retries fill the history, and a queued one's do not: it waits out the outage.
                self.count(_LOCAL_EVENTS + 5, 1000)
                if failures:
                    await workflow.sleep(min(2**failures, 600))
                failures = min(failures + 1, 10)
                await self.queued(wire.READY)
                continue
            self.count(_LOCAL_EVENTS, len(result.payload.data))
            self.task_bytes += len(result.payload.data)
            return result.payload.data

    async def carry(self, lineage: str, encoded: bytes) -> bytes:
        """A program or a state in a form that fits a payload."""
        return encoded if len(encoded) <= wire.CARRY_BYTES else await self.local(wire.PUT, encode(lineage), encoded)

    async def uncarry(self, carried: bytes) -> bytes:
        if not carried.startswith(b'{"pages":'):
            return carried
        return zlib.decompress(
            b"".join([await self.queued(wire.PAGE, encode(key)) for key in decode(carried)["pages"]])
        )


def outcome_of(call: Any) -> Outcome:
    """The outcome of a call's activity, which is over."""
    error = CancelledError() if call.cancelled() else call.exception()
    if error is None:
        return Outcome.model_validate_json(call.result().payload.data)
    cause = error.cause if isinstance(error, ActivityError) else error
    if isinstance(cause, CancelledError | ApplicationError):
        return Outcome(error=Failure(code="cancelled", message="The call was cancelled."))
    # Only a cancelled activity is not retried after its worker is lost.
    return Outcome(doubt=Doubt(message="Its worker was lost while the call was being cancelled."))
