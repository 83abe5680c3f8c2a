"""Follows a run until it is over, or until nothing can move without a person or an event."""

import asyncio
import time
from collections.abc import AsyncIterator

from temporalio.client import WorkflowExecutionDescription, WorkflowExecutionStatus

from perdure.errors import PerdureError
from perdure.starter.connection import Connection, explained
from perdure.starter.reconciling import reconcile
from perdure.store import runs
from perdure.store.changes import RECHECK_SECONDS

_ASK_TEMPORAL_SECONDS, _SELDOM_SECONDS = 5.0, 15.0
OUTAGES = ("no_database", "no_temporal")


async def follow(connection: Connection, run: str, *, to_end: bool, steps: bool = True) -> AsyncIterator[runs.RunRow]:
    """Gives the run each time that it may have changed. The last one given is where it came to rest.

    Without `steps`, it sleeps through a run's progress.
    """
    recheck = RECHECK_SECONDS if steps else _ASK_TEMPORAL_SECONDS
    with connection.changes.watching(run if steps else f"rests {run}") as changed:
        row, asked, pause = await connection.row(run), time.monotonic(), 0.005
        patience = _ASK_TEMPORAL_SECONDS
        while True:
            yield row
            if row.status not in runs.OPEN:
                return
            resting = row.status == "waiting" and not to_end
            pause = min(pause * 2, RECHECK_SECONDS) if resting else 0.005
            try:
                if resting or time.monotonic() - asked > patience:
                    # Ever less often: runs may be standing still because Temporal is overloaded.
                    asked, patience = time.monotonic(), min(patience * 3, _SELDOM_SECONDS)
                    if await is_still(connection, row) and resting:
                        latest = await connection.row(run)
                        if latest.seq == row.seq and latest.status == "waiting":
                            return
                await connection.changes.wait(changed, pause if resting else recheck)
                seen, row = row.seq, await connection.row(run)
                # A run that moves is alive.
                asked = asked if row.seq == seen else time.monotonic()
            except PerdureError as error:
                if error.code not in OUTAGES:
                    raise
                await asyncio.sleep(RECHECK_SECONDS)


async def is_still(connection: Connection, row: runs.RunRow) -> bool:
    """The log says `waiting` even when a decision is queued or a timer is overdue. Temporal knows better."""
    found = await reconcile(connection, row)
    if found is None or found.status != WorkflowExecutionStatus.RUNNING:
        return False
    if found.raw_description.HasField("pending_workflow_task") or found.raw_description.pending_activities:
        return False
    return (row.summary.due is None or row.summary.due > time.time()) and await _has_begun(connection, found)


async def _has_begun(connection: Connection, found: WorkflowExecutionDescription) -> bool:
    """Temporal holds an execution back if the one before it was brief. Until then, signals pile up with no task."""
    if found.execution_time is None or found.execution_time <= found.start_time:
        return True
    handle = connection.temporal.get_workflow_handle(found.id, run_id=found.run_id)
    with explained():
        async for event in handle.fetch_history_events(page_size=20):
            if event.HasField("workflow_task_completed_event_attributes"):
                return event.event_id <= found.history_length
    return False
