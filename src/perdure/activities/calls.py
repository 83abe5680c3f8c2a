"""The activities that a model or tool call can be. The attempt itself runs beside them, and can outlive them."""

import asyncio
import logging
import time
from dataclasses import dataclass
from datetime import timedelta

from temporalio import activity
from temporalio.common import RawValue
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from perdure import wire
from perdure.activities.attempt import Attempt, NotQuick
from perdure.activities.lookout import Lookout
from perdure.activities.recorder import TryAgain
from perdure.activities.services import Services
from perdure.activities.strain import Strain
from perdure.activities.throttle import Throttled
from perdure.activities.timings import Timings
from perdure.core.effects import Failure, Outcome
from perdure.core.plain import decode
from perdure.store.blobs import Blobs

logger = logging.getLogger("perdure")

HEARTBEAT_SECONDS = 1.0
SHORT_SECONDS = 1.0
TASK_SECONDS, LONG_TASK_SECONDS = 1.2, 5.0
"""Signals and timers wait while local activities run, so one workflow task has only so long for quick calls."""
HANDED_OVER_SECONDS = 30
"""How long the end of an attempt is kept for the activity that takes over its wait."""
MAX_FAULTS = 5
_GLANCE_SECONDS = 0.25

Key = tuple[str | None, int]


@dataclass
class Running:
    attempt: Attempt
    task: asyncio.Task[Outcome]
    cancelled: bool = False
    handed_over: bool = False


class Calls:
    """`own_queue` is a task queue that only this process polls."""

    def __init__(self, services: Services, own_queue: str) -> None:
        self._services = services
        self.own_queue = own_queue
        self._running: dict[Key, Running] = {}
        self._quick_slots = asyncio.Semaphore(services.config.limits.worker_calls)
        self._timings = Timings()
        self._strain = Strain()
        services.database.patient().linger = lambda: self._strain.linger(len(self._running))
        self._lookout = Lookout(services, self._strain)

    @activity.defn(name=wire.CALL)
    async def call(self, payload: RawValue) -> RawValue:
        """Temporal schedules each attempt, after the delay that the one before it set."""
        job = wire.Job.model_validate_json(payload.payload.data)
        if job.stored is not None:
            job = wire.Job.model_validate_json(await Blobs(self._services.database, job.lineage).get_pages(job.stored))
        info = activity.info()
        self._strain.queued_for((info.started_time - info.current_attempt_scheduled_time).total_seconds())
        try:
            if job.not_before is not None and job.not_before > time.time():
                raise TryAgain("backoff", "Waiting before the next attempt.", job.not_before - time.time())
            return wire.pack((await self._attend(self._begin(job))).encode())
        except TryAgain as again:
            delay, benign = timedelta(seconds=max(again.seconds, 0.001)), ApplicationErrorCategory.BENIGN
            raise ApplicationError(again.message, type=again.code, next_retry_delay=delay, category=benign) from None

    @activity.defn(name=wire.QUICK_CALL)
    async def quick(self, payload: RawValue) -> RawValue:
        """Make the call here and now, if it is a read that is known to be short."""
        # Temporal would count each lane apart.
        async with self._quick_slots:
            answer = await self._offered(wire.Job.model_validate_json(payload.payload.data))
        return wire.pack(answer.encode())

    async def _offered(self, job: wire.Job) -> wire.Answer:
        assert job.call is not None and job.offer is not None
        self._strain.offered_for(time.monotonic() - job.offer.at)
        expected, short = self._timings.expected(job.call), SHORT_SECONDS * (1 + 2 * self._strain.level)
        if expected is None or expected > min(self._time_left(job.offer), short) or activity.is_worker_shutdown():
            return wire.Answer(slow=expected is not None and expected > short)
        began, running = time.monotonic(), self._begin(job)
        while not (await asyncio.wait([running.task], timeout=_GLANCE_SECONDS))[0]:
            spent = time.monotonic() - began
            if spent > SHORT_SECONDS * (1 + 3 * self._strain.level) or self._time_left(job.offer) <= 0:
                break
        running.handed_over = not running.task.done()
        answer = wire.Answer(holder=self.own_queue) if running.handed_over else await self._answer(running)
        answer.took = round(time.monotonic() - began, 4)
        return answer

    @activity.defn(name=wire.TAKE_OVER)
    async def take_over(self, number: RawValue) -> RawValue:
        key = activity.info().workflow_run_id, decode(number.payload.data)
        if (running := self._running.get(key)) is None:
            return wire.pack(wire.Answer().encode())
        running.handed_over = False
        if running.task.done():
            del self._running[key]
        return wire.pack((await self._answer(running)).encode())

    def _time_left(self, offer: wire.Offer) -> float:
        """Of the workflow task. It may be long if the run expects nothing, or if ending it would add to a strain."""
        open_for = time.monotonic() - offer.task_began
        if self._lookout.has_news(activity.info().workflow_id or "", open_for):
            return TASK_SECONDS - open_for
        stretch = self._strain.level if offer.expectant else 1
        return TASK_SECONDS + stretch * (LONG_TASK_SECONDS - TASK_SECONDS) - open_for

    def stop(self, execution: str, number: int) -> None:
        if (running := self._running.get((execution, number))) is not None:
            running.cancelled = True
            running.attempt.stop(running.task)

    def _begin(self, job: wire.Job) -> Running:
        """If Temporal gave up on an attempt that is still running here, that one is waited for instead."""
        info, call = activity.info(), job.call
        assert call is not None
        key = info.workflow_run_id, job.number
        known = self._running.get(key)
        # A workflow task that is run again may give the number to another call.
        if known is not None and not known.task.done() and known.attempt.call == call:
            return known
        attempt = Attempt(self._services, info.workflow_id or "", job, call)
        self._running[key] = running = Running(attempt, self._services.spawn(attempt.run()))
        running.task.add_done_callback(lambda task: self._ended(key, running))
        return running

    def _ended(self, key: Key, running: Running) -> None:
        if not running.task.cancelled():
            # Read, so that an attempt which nobody waits for any more is not logged as a fault.
            running.task.exception()
        if running.attempt.took is not None:
            self._timings.record(running.attempt.call, running.attempt.took)
        if running.handed_over:
            asyncio.get_running_loop().call_later(HANDED_OVER_SECONDS, self._forget, key, running)
        else:
            self._forget(key, running)

    def _forget(self, key: Key, running: Running) -> None:
        if self._running.get(key) is running:
            del self._running[key]

    async def _answer(self, running: Running) -> wire.Answer:
        try:
            return wire.Answer(outcome=await self._attend(running))
        except TryAgain as again:
            return wire.Answer(
                not_before=time.time() + again.seconds if again.seconds else None, slow=again.code == "write"
            )

    async def _attend(self, running: Running) -> Outcome:
        """Heartbeat until the attempt ends, and give its outcome. Raises TryAgain."""
        task = running.task
        while not task.done():
            try:
                if not (await asyncio.wait([task], timeout=HEARTBEAT_SECONDS))[0]:
                    activity.heartbeat()
            except asyncio.CancelledError:
                why = activity.cancellation_details()
                if why is None or not (why.cancel_requested or why.worker_shutdown):
                    # The attempt goes on, and its result is in the journal for the next one to find.
                    raise
                running.cancelled |= why.cancel_requested
                running.attempt.stop(task)
        return self._outcome(running)

    def _outcome(self, running: Running) -> Outcome:
        if running.task.cancelled() and running.cancelled:
            stopped = Failure(code="cancelled", message="The call was cancelled.")
            return Outcome(error=stopped, usage=running.attempt.usage())
        if running.task.cancelled():
            raise TryAgain("worker_stopped", "The worker stopped.", 0)
        try:
            return running.task.result()
        except TryAgain:
            raise
        except NotQuick:
            raise TryAgain("write", "A write needs a queued activity.", 0) from None
        except Throttled as throttled:
            raise TryAgain("throttled", "Waiting for room under a limit.", throttled.seconds) from None
        except Exception as error:
            info, message = activity.info(), self._services.redactor.text(f"{type(error).__name__}: {error}")
            logger.error("A call of run %s met a fault: %s", info.workflow_id, message)
            # The next attempt finds in the journal whether a write was begun. Faults without end would be a hang.
            if info.attempt < MAX_FAULTS:
                raise TryAgain("internal", message, info.attempt) from None
            return Outcome(error=Failure(code="internal", message=message))
