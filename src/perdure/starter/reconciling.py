"""Notes what the log can't know: that Temporal ended a run, or that its starter died before telling Temporal."""

import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from temporalio.client import WorkflowExecutionDescription, WorkflowExecutionStatus

from perdure import wire
from perdure.core.effects import Failure
from perdure.core.run import Event
from perdure.errors import PerdureError
from perdure.starter.connection import Connection, explained
from perdure.starter.starting import launch
from perdure.store import log, runs

_LAST_WORD = 2**62
# A worker can still log for a workflow that has just been terminated, and the servers' clocks differ.
_SLACK = timedelta(minutes=5)
_EPOCH = datetime.fromtimestamp(0, UTC)
_LIVE = (WorkflowExecutionStatus.RUNNING, WorkflowExecutionStatus.CONTINUED_AS_NEW)


async def reconcile(connection: Connection, row: runs.RunRow) -> WorkflowExecutionDescription | None:
    """Gives the workflow of an open run if it is alive. Otherwise the row has been put right, or soon will be."""
    found = None
    try:
        with explained():
            found = await connection.temporal.get_workflow_handle(row.id).describe()
    except PerdureError as error:
        if error.code != "not_found" or "amespace" in error.message:
            raise
    if found is not None and found.status in _LIVE:
        return found
    latest = await connection.row(row.id)
    if latest.status not in runs.OPEN:
        return None
    if (latest.origin.attempt, latest.heard_from) != (row.origin.attempt, row.heard_from):
        return await reconcile(connection, latest)
    mark = found and await found.memo_value("perdure", "/1")
    if not latest.heard_from and not (mark and mark.endswith(f"/{row.origin.attempt}")):
        await launch(connection, latest)
        return None
    await _close(connection, latest, found.status.name.lower() if found and found.status else "lost")
    # A worker's last entries may have come first, and then the end was not added.
    if (after := await connection.row(row.id)).status in runs.OPEN and after.seq != latest.seq:
        return await reconcile(connection, after)
    return None


async def _close(connection: Connection, row: runs.RunRow, how: str) -> None:
    cause = "Temporal no longer has its workflow" if how == "lost" else f"Temporal ended it ({how.replace('_', ' ')})"
    error = Failure(code=how, message=f"{cause}. `perdure retry` goes on from what it had finished.")
    events: list[Event] = [
        {"kind": "request_closed", "step": found.request.step, "request": found.request.id, "outcome": "withdrawn"}
        for found in await log.open_requests(connection.database, [row.id])
    ]
    events.append({"kind": "run_ended", "status": "failed", "error": error.as_json(), "since": row.origin.started_at})
    summary = row.summary.model_copy(
        update={"status": "failed", "error": error, "due": None, "awaiting": [], "paused": False}
    )
    summary.carried.seq = row.seq + len(events)
    batch = wire.Batch(
        run=row.id,
        flow=row.flow,
        lineage=row.origin.lineage,
        attempt=row.origin.attempt,
        fence=[row.origin.attempt, _LAST_WORD],
        events=[{"seq": seq, "at": time.time(), **event} for seq, event in enumerate(events, row.seq + 1)],
        summary=summary.as_json(),
    )
    # Two may notice at once. The second finds the log longer than it read, and adds nothing.
    await log.append(connection.database, batch, durable=True, only_at_end=True)


async def reconcile_ended(connection: Connection, since: datetime) -> bool:
    """Look only at the workflows that Temporal itself has ended, so that waiting runs cost nothing. True if any."""
    queue = connection.queue.replace("\\", "\\\\").replace("'", "\\'")
    query = (
        f"WorkflowType = '{wire.RUN}' AND TaskQueue = '{queue}' AND ExecutionStatus IN ('Terminated', 'TimedOut') "
        f"AND CloseTime > '{max(since - _SLACK, _EPOCH).isoformat()}'"
    )
    with explained():
        ended = [workflow.id async for workflow in connection.temporal.list_workflows(query)]
    rows = await runs.still_open(connection.database, connection.queue, ended) if ended else []
    for row in rows:
        await reconcile(connection, row)
    return bool(rows)


async def reconcile_unheard(connection: Connection) -> None:
    for row in await runs.never_heard_from(connection.database, connection.queue):
        with suppress(PerdureError):
            await reconcile(connection, row)
