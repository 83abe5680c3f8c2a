"""Gets each call made: as a local activity if the worker knows it to be a short read, else as a queued one.

The worker answers the offer of a call with its outcome, or declines. The history records that answer, so a replay
takes the same way without knowing any timings.
"""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any

from temporalio import workflow
from temporalio.common import RawValue, RetryPolicy
from temporalio.exceptions import ActivityError, ApplicationError, CancelledError

from perdure import wire
from perdure.core.effects import Call, Doubt, Failure, Outcome
from perdure.core.plain import decode, encode
from perdure.core.state import Origin
from perdure.workflows.effects import ONCE, Effects, Handle
from perdure.workflows.host import live_host

JOB_BYTES = 32 * 1024
HEARTBEAT_TIMEOUT = timedelta(seconds=4)
TAKE_OVER_TIMEOUT = timedelta(seconds=5)
PASS_OVER = 20
"""After a worker calls a model or a tool slow, so many calls to it go straight to the queue."""

# The activity counts real attempts and sets each delay. This interval follows only a dead worker.
_RETRIES = RetryPolicy(initial_interval=timedelta(milliseconds=200), maximum_interval=timedelta(seconds=5))
_QUEUE = wire.Answer()
_CANCELLED = Outcome(error=Failure(code="cancelled", message="The call was cancelled."))
_LOST = Outcome(doubt=Doubt(message="Its worker was lost while the call was being cancelled."))


@dataclass
class Flight:
    job: wire.Job
    call: Call
    queued: Handle | None = None
    taking_over: bool = False
    cancelled: bool = False


class Calling:
    def __init__(self, origin: Origin, effects: Effects, done: Callable[[int, Outcome], None]) -> None:
        self._origin = origin
        self._effects = effects
        self._done = done
        self._flights: dict[int, Flight] = {}
        self._passed_over: dict[str, int] = {}
        self._task_began = (0, 0.0)
        self._queued = 0
        self.landed: deque[Flight] = deque()
        """Those whose queued activity is over."""

    def __len__(self) -> int:
        return len(self._flights)

    async def start(self, number: int, call: Call, step: str | None, *, expectant: bool) -> None:
        origin, target = self._origin, call.target()
        job = wire.Job(lineage=origin.lineage, number=number, attempt=origin.attempt, user=origin.user, call=call)
        job.step = None if step == call.id else step or ""
        self._flights[number] = flight = Flight(job, call)
        if passes := self._passed_over.get(target):
            self._passed_over[target] -= 1
        # An activity that waits for this workflow task to end must not wait for a quick call too.
        if passes or self._effects.commands_wait:
            await self._queue(flight)
            return
        job.offer = self._offer(expectant or self._queued > 0)
        offer = self._effects.start_local(wire.QUICK_CALL, job.encode())
        job.offer = None
        self._effects.in_line.append(partial(self._offered, flight, offer, self._effects.now))

    def cancel(self, number: int) -> None:
        if (flight := self._flights.get(number)) is None:
            return
        flight.cancelled = True
        if flight.queued is not None:
            flight.queued.cancel()
        if host := live_host():
            host.stop(workflow.info().run_id, number)

    async def take_landed(self) -> None:
        flight = self.landed.popleft()
        handle, flight.queued = flight.queued, None
        self._queued -= 1
        assert handle is not None
        error = CancelledError() if handle.cancelled() else handle.exception()
        result = b"" if error else handle.result().payload.data
        self._effects.count(0, len(result))
        if flight.taking_over:
            await self._answered(flight, _QUEUE if error else wire.Answer.model_validate_json(result))
        elif error is None:
            self._end(flight, Outcome.model_validate_json(result))
        else:
            # Only a cancelled activity ends in an error, since any other is retried.
            cause = error.cause if isinstance(error, ActivityError) else error
            self._end(flight, _CANCELLED if isinstance(cause, CancelledError | ApplicationError) else _LOST)

    def _offer(self, expectant: bool) -> wire.Offer:
        """A real clock is safe here: the figures go only into a local activity's input, which is not recorded."""
        task, now = workflow.info().get_current_history_length(), time.monotonic()
        if task != self._task_began[0]:
            self._task_began = task, now
        return wire.Offer(at=now, task_began=self._task_began[1], expectant=expectant)

    async def _offered(self, flight: Flight, offer: Handle, since: float) -> None:
        result = await self._effects.result_of(offer)
        answer = _QUEUE if result is None else wire.Answer.model_validate_json(result)
        self._effects.now = max(self._effects.now, since + answer.took)
        self._effects.unconfirmed |= answer.outcome is not None
        await self._answered(flight, answer)

    async def _answered(self, flight: Flight, answer: wire.Answer) -> None:
        if answer.slow:
            self._passed_over[flight.call.target()] = PASS_OVER
        flight.taking_over = answer.holder is not None
        if answer.outcome is not None or flight.cancelled:
            self._end(flight, answer.outcome or _CANCELLED)
        elif answer.holder is not None:
            options = {"task_queue": answer.holder, "schedule_to_start_timeout": TAKE_OVER_TIMEOUT}
            self._send(flight, wire.TAKE_OVER, encode(flight.job.number), retry_policy=ONCE, **options)
        else:
            flight.job.not_before = answer.not_before
            await self._queue(flight)

    async def _queue(self, flight: Flight) -> None:
        job = flight.job
        if len(encoded := job.encode()) > JOB_BYTES:
            pages = decode(await self._effects.local(wire.PUT, encode(job.lineage), encoded))["pages"]
            encoded = wire.Job(lineage=job.lineage, number=job.number, stored=pages).encode()
        activity_id = f"{job.number} {flight.call.id[-200:]}"
        self._send(flight, wire.CALL, encoded, activity_id=activity_id, retry_policy=_RETRIES)

    def _send(self, flight: Flight, name: str, argument: bytes, **options: Any) -> None:
        self._effects.sent_queued(len(argument))
        self._queued += 1
        flight.queued = workflow.start_activity(
            name,
            wire.pack(argument),
            result_type=RawValue,
            # The activity enforces the node's own timeouts, and its heartbeats show that it is alive.
            start_to_close_timeout=timedelta(days=3650),
            heartbeat_timeout=HEARTBEAT_TIMEOUT,
            cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
            **options,
        )
        flight.queued.add_done_callback(lambda handle: self._land(flight))

    def _land(self, flight: Flight) -> None:
        self.landed.append(flight)
        # One that was cancelled before it went out ends within the task.
        if not flight.cancelled:
            self._effects.new_task()

    def _end(self, flight: Flight, outcome: Outcome) -> None:
        del self._flights[flight.job.number]
        self._done(flight.job.number, outcome)
