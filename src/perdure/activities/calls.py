"""The activity that every model and tool call is. It heartbeats while its attempt runs beside it."""

import asyncio
import logging
import zlib
from datetime import timedelta

from temporalio import activity
from temporalio.common import RawValue
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from perdure import wire
from perdure.activities.attempt import Attempt, TryAgain
from perdure.activities.services import Services
from perdure.activities.throttle import Throttled
from perdure.core.effects import Failure, Outcome
from perdure.store.blobs import Blobs

logger = logging.getLogger("perdure")

HEARTBEAT_SECONDS = 0.5
MAX_FAULTS = 5


def _again(code: str, message: str, seconds: float) -> ApplicationError:
    delay = timedelta(seconds=max(seconds, 0.001))
    return ApplicationError(message, type=code, next_retry_delay=delay, category=ApplicationErrorCategory.BENIGN)


class Calls:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._running: dict[tuple[str | None, str], tuple[Attempt, asyncio.Task[Outcome]]] = {}

    @activity.defn(name=wire.CALL)
    async def call(self, payload: RawValue) -> RawValue:
        info = activity.info()
        # If Temporal gave up on an attempt that is still running here, this one waits for it and makes no new call.
        key = (info.workflow_run_id, info.activity_id)
        if key not in self._running:
            job = await self._job(payload)
            assert job.call is not None
            attempt = Attempt(self._services, info.workflow_id or "", job, job.call)
            self._running[key] = attempt, self._services.spawn(attempt.run())
            self._running[key][1].add_done_callback(lambda task: self._forget(key, task))
        attempt, task = self._running[key]
        cancel_requested = await self._attend(attempt, task)
        if task.cancelled() and cancel_requested:
            stopped = Failure(code="cancelled", message="The call was cancelled.")
            return wire.pack(Outcome(error=stopped, usage=attempt.usage()).encode())
        if task.cancelled():
            raise _again("worker_stopped", "The worker stopped.", 0)
        try:
            return wire.pack(task.result().encode())
        except TryAgain as again:
            raise _again(again.code, again.message, again.seconds) from None
        except Throttled as throttled:
            raise _again("throttled", "Waiting for room under a limit.", throttled.seconds) from None
        except Exception as error:
            message = self._services.redactor.text(f"{type(error).__name__}: {error}")
            logger.error("A call of run %s met a fault: %s", info.workflow_id, message)
            # The next attempt finds in the journal whether a write was begun. Faults without end would be a hang.
            if info.attempt < MAX_FAULTS:
                raise _again("internal", message, info.attempt) from None
            return wire.pack(Outcome(error=Failure(code="internal", message=message)).encode())

    async def _attend(self, attempt: Attempt, task: asyncio.Task[Outcome]) -> bool:
        """Wait for the attempt to end, and say whether the run asked for it to stop."""
        cancel_requested = False
        while not task.done():
            try:
                if not (await asyncio.wait([task], timeout=HEARTBEAT_SECONDS))[0]:
                    activity.heartbeat()
            except asyncio.CancelledError:
                why = activity.cancellation_details()
                if why is None or not (why.cancel_requested or why.worker_shutdown):
                    # The attempt goes on, and its result is in the journal for the next one to find.
                    raise
                cancel_requested |= why.cancel_requested
                attempt.stopped = True
                if not attempt.firm:
                    task.cancel()
        return cancel_requested

    async def _job(self, payload: RawValue) -> wire.Job:
        job = wire.Job.model_validate_json(payload.payload.data)
        if job.stored is None:
            return job
        blobs = Blobs(self._services.database, job.lineage)
        return wire.Job.model_validate_json(zlib.decompress(b"".join([await blobs.get(key) for key in job.stored])))

    def _forget(self, key: tuple[str | None, str], task: asyncio.Task[Outcome]) -> None:
        self._running.pop(key, None)
        if not task.cancelled():
            # Read, so that an attempt which nobody waits for any more is not logged as a fault.
            task.exception()
