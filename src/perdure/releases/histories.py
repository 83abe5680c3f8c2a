"""Temporal's histories of a run: fetching them, checking them with its Replayer, and rebuilding the log from them."""

from collections.abc import AsyncIterator, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from google.protobuf.json_format import ParseError
from temporalio import workflow
from temporalio.api.enums.v1 import EventType
from temporalio.client import WorkflowHistory
from temporalio.worker import (
    ExecuteWorkflowInput,
    Interceptor,
    Replayer,
    WorkflowInboundInterceptor,
    WorkflowInterceptorClassInput,
)

from perdure import wire
from perdure.core.run import Event
from perdure.encryption import decrypt_in_place
from perdure.errors import InvalidError, PerdureError
from perdure.releases.recording import History, Recording
from perdure.releases.trace import passages
from perdure.starter.connection import Connection, explained
from perdure.starter.reconciling import reconcile
from perdure.store import log, recordings, runs
from perdure.workflows.logbook import Logbook
from perdure.workflows.run import RunWorkflow


@dataclass(frozen=True)
class Replayed:
    """One execution under the installed code: what it would log, and why it does not fit its history, if so."""

    execution: str
    batches: list[wire.Batch]
    fault: str | None

    @property
    def events(self) -> list[Event]:
        return [event for batch in self.batches for event in batch.events]


async def fetch(connection: Connection, run: str, executions: Iterable[str | None]) -> list[WorkflowHistory]:
    """Those that Temporal still has, the oldest first. None stands for the run's latest execution."""
    found = {}
    for execution in executions:
        try:
            with explained():
                history = await connection.temporal.get_workflow_handle(run, run_id=execution).fetch_history()
        except PerdureError as error:
            if error.code != "not_found" or "amespace" in error.message:
                raise
        else:
            decrypt_in_place(*history.events)
            found[history.run_id] = history
    return sorted(found.values(), key=lambda history: history.events[0].event_time.ToNanoseconds())


def executions_of(events: Iterable[Event]) -> list[str]:
    return [event["id"] for event in events if event["kind"] == "execution"]


def parse(history: History, run: str = "") -> WorkflowHistory:
    """From the JSON that we, the `temporal` command or Temporal's UI wrote."""
    try:
        parsed = WorkflowHistory.from_json(run, history)
        started = parsed.events[0].workflow_execution_started_event_attributes
    except (ParseError, ValueError, TypeError, LookupError, AttributeError) as error:
        raise InvalidError("bad_recording", f"This is not a Temporal history: {str(error)[:200]}") from None
    if started.workflow_type.name != wire.RUN:
        raise InvalidError("bad_recording", "This history does not begin with the start of a Perdure run.")
    decrypt_in_place(*parsed.events)
    return WorkflowHistory(run or started.workflow_id, parsed.events)


def _capturing(batches: list[wire.Batch]) -> Interceptor:
    """Only the Replayer's own instances get this logbook, so a worker in the same process is left alone."""

    class Capturing(Logbook):
        async def write(self, batch: wire.Batch) -> None:
            batches.append(wire.Batch.model_validate_json(batch.encode()))
            await super().write(batch)

    class Inbound(WorkflowInboundInterceptor):
        async def execute_workflow(self, input: ExecuteWorkflowInput) -> Any:
            workflow.instance().logbook = Capturing
            return await super().execute_workflow(input)

    class Capture(Interceptor):
        def workflow_interceptor_class(self, input: WorkflowInterceptorClassInput) -> type[Inbound]:
            return Inbound

    return Capture()


def _decided(history: WorkflowHistory) -> WorkflowHistory:
    """Without the workflow tasks at its end that no worker has finished, for which the Replayer would wait for ever."""
    kinds = [event.event_type for event in history.events]
    done = [at for at, kind in enumerate(kinds) if kind == EventType.EVENT_TYPE_WORKFLOW_TASK_COMPLETED]
    later = range(done[-1], len(kinds)) if done else ()
    unfinished = (at for at in later if kinds[at] == EventType.EVENT_TYPE_WORKFLOW_TASK_SCHEDULED)
    return WorkflowHistory(history.workflow_id, history.events[: next(unfinished, len(kinds)) if done else 0])


async def replay_histories(histories: Sequence[WorkflowHistory]) -> list[Replayed]:
    """Run Temporal's Replayer on each. It needs no server, key or database."""

    async def each() -> AsyncIterator[WorkflowHistory]:
        for history in map(_decided, histories):
            if history.events:
                yield history

    batches: list[wire.Batch] = []
    replayed = []
    with ThreadPoolExecutor(1) as threads:
        replayer = Replayer(
            workflows=[RunWorkflow],
            interceptors=[_capturing(batches)],
            workflow_task_executor=threads,
            build_id="replay",
        )
        async with replayer.workflow_replay_iterator(each()) as results:
            async for result in results:
                fault = str(result.replay_failure)[:500] if result.replay_failure else None
                replayed.append(Replayed(result.history.run_id, batches.copy(), fault))
                batches.clear()
    return replayed


async def check_histories(recording: Recording) -> list[str]:
    """Each history must replay, and must tell the same story as the log."""
    if not recording.histories:
        return []
    parsed = [parse(history, recording.id) for history in recording.histories]
    return contradictions(recording, await replay_histories(parsed))


def contradictions(recording: Recording, replayed: Iterable[Replayed]) -> list[str]:
    faults = []
    logged = {event["seq"]: event for event in recording.events}
    # The log of a run that did not end by itself can stop short of its history, or be closed by the reconciler.
    sure = len(logged) if recording.is_whole else max((e["seq"] for e in recording.events if "step" in e), default=0)
    for one in replayed:
        if one.fault:
            faults.append(f"Temporal's Replayer refuses execution {one.execution}: {one.fault}")
            continue
        for event in one.events:
            if event["seq"] <= sure and _gist(event) != _gist(logged.get(event["seq"], {"kind": None})):
                about = " ".join(filter(None, (event["kind"], event.get("step"))))
                faults.append(f"Execution {one.execution} contradicts the log at event {event['seq']} ({about}).")
                break
    return faults


def _gist(event: Event) -> Any:
    """What happened, without the details that a later release may word differently."""
    facts = ("kind", "version", "request", "decision", "by", "refused", "outcome", "status", "outputs", "value")
    return passages([event]), [event.get(name) for name in facts]


async def rebuild_log(connection: Connection, run: str) -> int:
    """Write a run's log and open requests again from its histories, and give the number of events."""
    row = await connection.row(run)
    fence = await recordings.fence(connection.database, run)
    quoted = run.replace("\\", "\\\\").replace("'", "\\'")
    with explained():
        listed = [found.run_id async for found in connection.temporal.list_workflows(f"WorkflowId = '{quoted}'")]
    histories = await fetch(connection, run, [*listed, None])
    # The list of workflows lags a little, but each execution names the one before it.
    before = {h.events[0].workflow_execution_started_event_attributes.continued_execution_run_id for h in histories}
    while unlisted := before - {"", *listed}:
        listed += unlisted
        histories = await fetch(connection, run, [*listed, None])
        before = {h.events[0].workflow_execution_started_event_attributes.continued_execution_run_id for h in histories}
    replayed = await replay_histories(histories)
    if fault := next((one.fault for one in replayed if one.fault), None):
        raise PerdureError("not_replayable", f"The history of run '{run}' does not replay on this code: {fault}")
    batches = [batch for one in replayed for batch in one.batches if batch.lineage == row.origin.lineage]
    events = [event for batch in batches for event in batch.events]
    if not events or [event["seq"] for event in events] != list(range(1, len(events) + 1)):
        raise PerdureError("no_history", f"Temporal no longer has the whole history of run '{run}'.")
    if row.status in runs.OPEN and len(events) < row.seq:
        raise PerdureError("still_moving", f"Run '{run}' is ahead of its history. Try again when it waits or is over.")
    whole = batches[-1].model_copy(update={"events": events, "fence": max(fence, batches[-1].fence)})
    await log.append(connection.database, whole, durable=True)
    if (row := await connection.row(run)).status in runs.OPEN:
        await reconcile(connection, row)
    return len(events)
