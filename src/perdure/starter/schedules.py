"""Starts flows at set times, on Temporal Schedules. Temporal holds all their state."""

import asyncio
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from pathlib import Path

from pydantic import BaseModel
from temporalio import client as temporal
from temporalio.api.workflowservice.v1 import ListScheduleMatchingTimesRequest
from temporalio.common import RawValue
from temporalio.service import RPCError, RPCStatusCode

from perdure import wire
from perdure.core.plain import decode, digest, to_plain
from perdure.encryption import decrypt_in_place
from perdure.errors import InvalidError, PerdureError
from perdure.flows.inputs import check_inputs
from perdure.starter.arguments import explaining_arguments
from perdure.starter.choosing import current
from perdure.starter.connection import Connection, explained
from perdure.starter.reconciling import reconcile
from perdure.starter.starting import check_name, whoami
from perdure.starter.timetable import FILE, SHORTEST_CATCH_UP, Overlap, Schedule, read_schedules
from perdure.store import runs

MAX_LAUNCH_BYTES = 256 * 1024
MAX_BACKFILL = 500
_Policy = temporal.ScheduleOverlapPolicy
# Temporal can also terminate the run before, which would cut off its writes and skip its undos.
_OVERLAPS: dict[Overlap, _Policy] = {
    "skip": _Policy.SKIP,
    "queue_one": _Policy.BUFFER_ONE,
    "queue": _Policy.BUFFER_ALL,
    "cancel": _Policy.CANCEL_OTHER,
    "allow": _Policy.ALLOW_ALL,
}


class Start(BaseModel):
    """`status` is the run's; or `pending` until a worker takes it, `not_started` with an `error`, or `pruned`."""

    run: str
    scheduled_at: datetime
    status: str
    error: str | None = None


class Scheduled(BaseModel):
    """`recent` holds the last ten starts, the newest first. `missed` were too late, and `skipped` overlapped."""

    name: str
    schedule: Schedule
    paused: bool
    next: list[datetime]
    recent: list[Start]
    missed: int
    skipped: int


@explaining_arguments
class Schedules:
    """The schedules of one project. Each start loads its flow anew."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._prefix = f"{connection.queue}/"

    async def set(self, name: str, schedule: Schedule, *, by: str | None = None) -> Scheduled:
        """Create a schedule or change it. One that is paused stays paused. `by` counts as the starter of its runs."""
        return await self._put(name, await self._checked(name, schedule, by))

    async def apply(self, file: str | Path | None = None, *, by: str | None = None) -> list[Scheduled]:
        """Set each schedule of a file, by default `workflows/schedules.toml`. Others are left alone."""
        declared = read_schedules(Path(file or self._connection.config.root / FILE))
        checked: Mapping[str, temporal.Schedule] = {
            name: await self._checked(name, schedule, by) for name, schedule in declared.items()
        }
        return [await self._put(name, wanted) for name, wanted in checked.items()]

    async def get(self, name: str) -> Scheduled:
        found = await self._describe(name)
        info = found.info
        return Scheduled(
            name=name,
            schedule=_written(found),
            paused=found.schedule.state.paused,
            next=[] if found.schedule.state.paused else list(info.next_action_times),
            recent=await asyncio.gather(*map(self._start, reversed(info.recent_actions))),
            missed=info.num_actions_missed_catchup_window,
            skipped=info.num_actions_skipped_overlap,
        )

    async def all(self) -> list[Scheduled]:
        """By name. Temporal lists a new schedule a moment after it is made."""
        with explained():
            ids = [found.id async for found in await self._connection.temporal.list_schedules()]
        listed = []
        for name in sorted(one.removeprefix(self._prefix) for one in ids if one.startswith(self._prefix)):
            # One that was just removed is still listed.
            with suppress(UnknownSchedule):
                if "/" not in name:
                    listed.append(await self.get(name))
        return listed

    async def pause(self, name: str, *, by: str | None = None) -> None:
        """The times that pass while it is paused are not made up."""
        with self._handle(name) as handle:
            await handle.pause(note=f"Paused by {by or whoami()}")

    async def resume(self, name: str, *, by: str | None = None) -> None:
        with self._handle(name) as handle:
            await handle.unpause(note=f"Resumed by {by or whoami()}")

    async def trigger(self, name: str) -> None:
        """Start a run now, even if the schedule is paused; or, unless runs may overlap, after the one that is open."""
        overlap = await self._patient_overlap(name)
        with self._handle(name) as handle:
            await handle.trigger(overlap=overlap)

    async def backfill(self, name: str, since: datetime, until: datetime) -> list[datetime]:
        """Run the times between these two, both included, and give them. A time that has a run does not run again."""
        if since.tzinfo is None or until.tzinfo is None or not since <= until <= datetime.now(UTC):
            message = "A backfill takes two past times, each with a time zone, and the earlier one first."
            raise InvalidError("invalid_input", message)
        client, overlap = self._connection.temporal, await self._patient_overlap(name)
        with self._handle(name) as handle:
            request = ListScheduleMatchingTimesRequest(namespace=client.namespace, schedule_id=handle.id)
            # This range leaves out its start, and a backfill's does not.
            request.start_time.FromDatetime(since - timedelta(milliseconds=1))
            request.end_time.FromDatetime(until)
            times = (await client.workflow_service.list_schedule_matching_times(request, retry=True)).start_time
            if len(times) > MAX_BACKFILL:
                raise InvalidError("too_large", f"A backfill can start at most {MAX_BACKFILL} runs. Split the range.")
            await handle.backfill(temporal.ScheduleBackfill(since, until, overlap))
        return [time.ToDatetime(UTC) for time in times]

    async def remove(self, name: str) -> None:
        """Runs that have started go on."""
        with self._handle(name) as handle:
            await handle.delete()

    async def _checked(self, name: str, schedule: Schedule, by: str | None) -> temporal.Schedule:
        connection = self._connection
        _check_schedule_name(name)
        for what, given in (("session", schedule.session), ("user", schedule.user), ("name", by)):
            check_name(what, given)
        check_inputs((await current(connection, schedule.flow)).flow, schedule.inputs)
        about = {"session": schedule.session, "user": schedule.user, "by": by or whoami()}
        flow = _as_workers_find(schedule.flow, connection.config.root)
        launch = wire.Launch(flow=flow, inputs=to_plain(schedule.inputs), **about).encode()
        if len(launch) > MAX_LAUNCH_BYTES:
            raise InvalidError("too_large", f"A schedule's inputs can hold at most {MAX_LAUNCH_BYTES // 1024} KiB.")
        action = temporal.ScheduleActionStartWorkflow(
            wire.RUN,
            wire.pack(launch),
            # Temporal adds the time. Run ids are shared by all projects, so this one's mark goes in too.
            id=f"{name}-{digest(connection.queue.encode())[:4]}",
            task_queue=connection.queue,
            # Temporal rewrites a cron line as calendars, so what was written is kept beside them.
            memo={"schedule": schedule.model_dump(mode="json", exclude={"inputs"}, exclude_none=True) | {"flow": flow}},
        )
        spec = temporal.ScheduleSpec(
            cron_expressions=[schedule.cron] if schedule.cron else [],
            intervals=[temporal.ScheduleIntervalSpec(timedelta(seconds=schedule.every))] if schedule.every else [],
            time_zone_name=schedule.timezone,
        )
        window = None if schedule.catch_up is None else timedelta(seconds=schedule.catch_up)
        return temporal.Schedule(action, spec, temporal.SchedulePolicy(_OVERLAPS[schedule.overlap], window))

    async def _put(self, name: str, wanted: temporal.Schedule) -> Scheduled:
        """Only Temporal reads cron, so the schedule is stored first, and its coming times then settle the rest."""
        earlier = None
        with self._handle(name) as handle:
            cautious = _with_window(wanted, timedelta(seconds=SHORTEST_CATCH_UP))
            try:
                await self._connection.temporal.create_schedule(handle.id, cautious)
            except temporal.ScheduleAlreadyRunningError:
                earlier = (await handle.describe()).schedule
                await _update(handle, cautious)
            times = (await handle.describe()).info.next_action_times
            if not times:
                await (handle.delete() if earlier is None else _update(handle, earlier))
                raise InvalidError("invalid_schedule", f"Schedule '{name}' would never start a run. Check its 'cron'.")
            # Under the shortest gap, so that at most one missed time is young enough to be made up.
            gap = min((later - time for time, later in pairwise(times)), default=timedelta(days=1))
            window = max(gap - timedelta(seconds=1), timedelta(seconds=SHORTEST_CATCH_UP))
            await _update(handle, _with_window(wanted, window))
        return await self.get(name)

    async def _patient_overlap(self, name: str) -> _Policy:
        """What a person asks for is never skipped, and cancels nothing."""
        policy = (await self._describe(name)).schedule.policy.overlap
        return policy if policy == _Policy.ALLOW_ALL else _Policy.BUFFER_ALL

    async def _describe(self, name: str) -> temporal.ScheduleDescription:
        with self._handle(name) as handle:
            return await handle.describe()

    async def _start(self, result: temporal.ScheduleActionResult) -> Start:
        connection, action = self._connection, result.action
        assert isinstance(action, temporal.ScheduleActionExecutionStartWorkflow)
        row = await runs.get(connection.database, action.workflow_id)
        if row is not None and row.status in runs.OPEN and await reconcile(connection, row) is None:
            row = await runs.get(connection.database, row.id)
        if row is None:
            status, error = await self._without_run(action.workflow_id)
        else:
            status, error = row.status, row.summary.error.message if row.summary.error else None
        return Start(run=action.workflow_id, scheduled_at=result.scheduled_at, status=status, error=error)

    async def _without_run(self, run: str) -> tuple[str, str | None]:
        """A flow that is no longer valid makes no run. Only Temporal knows why."""
        handle = self._connection.temporal.get_workflow_handle(run, result_type=RawValue)
        try:
            with explained():
                if (await handle.describe()).status != temporal.WorkflowExecutionStatus.RUNNING:
                    await handle.result()
        except temporal.WorkflowFailureError as failure:
            cause: BaseException = failure
            while cause.__cause__ is not None:
                cause = cause.__cause__
            return "not_started", getattr(cause, "message", str(cause))
        except PerdureError as error:
            if error.code != "not_found":
                raise
            return "pruned", None
        return "pending", None

    @contextmanager
    def _handle(self, name: str) -> Iterator[temporal.ScheduleHandle]:
        _check_schedule_name(name)
        with explained():
            try:
                yield self._connection.temporal.get_schedule_handle(self._prefix + name)
            except RPCError as error:
                if error.status == RPCStatusCode.NOT_FOUND:
                    message = f"There is no schedule '{name}'. `perdure schedule list` shows them."
                    raise UnknownSchedule("unknown_schedule", message) from None
                if error.status == RPCStatusCode.INVALID_ARGUMENT:
                    raise InvalidError("invalid_schedule", f"Schedule '{name}': {error.message}.") from None
                raise


class UnknownSchedule(PerdureError):
    pass


def _check_schedule_name(name: str) -> None:
    if not re.fullmatch(r"[\w.-]+", name) or len(name.encode()) > 100:
        rule = "Use up to 100 bytes of letters, digits, '_', '.' and '-'."
        raise InvalidError("invalid_schedule", f"{name[:60]!r} can't be the name of a schedule. {rule}")


def _as_workers_find(flow: str, root: Path) -> str:
    """A worker has another current folder, and may have the project in another place."""
    path = Path(flow)
    if not path.suffix or not path.is_file():
        return flow
    path = path.resolve()
    return str(path.relative_to(root) if path.is_relative_to(root) else path)


def _with_window(schedule: temporal.Schedule, default: timedelta) -> temporal.Schedule:
    return replace(schedule, policy=replace(schedule.policy, catchup_window=schedule.policy.catchup_window or default))


async def _update(handle: temporal.ScheduleHandle, schedule: temporal.Schedule) -> None:
    await handle.update(lambda seen: temporal.ScheduleUpdate(replace(schedule, state=seen.description.schedule.state)))


def _written(found: temporal.ScheduleDescription) -> Schedule:
    action = found.raw_description.schedule.action.start_workflow
    decrypt_in_place(action)
    launch = wire.Launch.model_validate_json(action.input.payloads[0].data)
    return Schedule.model_validate(decode(action.memo.fields["schedule"].data) | {"inputs": launch.inputs})
