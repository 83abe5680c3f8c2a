"""What the workflow can't do itself: evaluate over stored values, write its log, and look things up."""

from collections.abc import Iterator
from contextlib import contextmanager

from temporalio import activity
from temporalio.api.enums.v1 import EventType
from temporalio.common import RawValue
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from perdure import wire
from perdure.activities.services import Services
from perdure.core.effects import Outcome
from perdure.core.plain import decode, encode
from perdure.core.requests import groups_of
from perdure.core.run import failure_of
from perdure.core.values import inline
from perdure.store import journal
from perdure.store.blobs import Blobs
from perdure.store.database import StoreUnavailable

_NOTHING = wire.pack(b"null")


@contextmanager
def _quiet_outage() -> Iterator[None]:
    """Else the SDK logs a traceback for each try by each run."""
    try:
        yield
    except StoreUnavailable as error:
        raise ApplicationError(error.message, type=error.code, category=ApplicationErrorCategory.BENIGN) from None


class Storage:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._database = services.database

    @activity.defn(name=wire.LOOKUP)
    async def look_up(self, payload: RawValue) -> RawValue:
        job = wire.Job.model_validate_json(payload.payload.data)
        assert job.lookup is not None
        try:
            if job.lookup.value is not None:
                resolver = self._services.resolver(self._database, job.lineage)
                outcome = Outcome(value=await resolver.evaluate(job.lookup.value, peek=job.lookup.peek))
            else:
                found = await journal.recall(self._database, job.lineage, job.lookup.recall or "")
                outcome = Outcome(value=None if found is None else inline(decode(found)))
        except StoreUnavailable:
            raise
        except Exception as error:
            outcome = Outcome(error=failure_of(error))
        return wire.pack(outcome.encode())

    @activity.defn(name=wire.LOG)
    async def log(self, payload: RawValue) -> RawValue:
        with _quiet_outage():
            await self._services.reporter.save(wire.Batch.model_validate_json(payload.payload.data))
        return _NOTHING

    @activity.defn(name=wire.READY)
    async def ready(self, payload: RawValue) -> RawValue:
        """Returns once Postgres answers. Being queued, it also ends the workflow task that asked."""
        with _quiet_outage():
            await self._database.value("SELECT 1")
        return _NOTHING

    @activity.defn(name=wire.PUT)
    async def put(self, lineage: RawValue, payload: RawValue) -> RawValue:
        return wire.pack(await Blobs(self._database, decode(lineage.payload.data)).put_pages(payload.payload.data))

    @activity.defn(name=wire.PAGE)
    async def page(self, key: RawValue) -> RawValue:
        return wire.pack_bytes(await Blobs(self._database, "").get(decode(key.payload.data)))

    @activity.defn(name=wire.SIGNAL_TIMES)
    async def signal_times(self, first: RawValue) -> RawValue:
        """When the server received this execution's signals, from the given one on."""
        info = activity.info()
        handle = self._services.temporal.get_workflow_handle(info.workflow_id or "", run_id=info.workflow_run_id)
        times = [
            event.event_time.ToNanoseconds() / 1e9
            async for event in handle.fetch_history_events()
            if event.event_type == EventType.EVENT_TYPE_WORKFLOW_EXECUTION_SIGNALED
        ]
        return wire.pack(encode(times[decode(first.payload.data) :][:500]))

    @activity.defn(name=wire.GROUPS)
    async def groups(self, name: RawValue) -> RawValue:
        """Read when a decision comes, so that someone who has left a group can't decide on older requests."""
        return wire.pack(encode(groups_of(decode(name.payload.data) or "", self._services.config.groups)))
