"""Follows a run until it is over, or until nothing can move without a person or an event."""

import asyncio
import time
from collections.abc import AsyncIterator

from perdure.errors import PerdureError
from perdure.starter.connection import Connection
from perdure.starter.reconciling import reconcile
from perdure.store import runs
from perdure.store.changes import RECHECK_SECONDS

_ASK_TEMPORAL_SECONDS = 3.0
_OUTAGES = ("no_database", "no_temporal")


async def follow(connection: Connection, run: str, *, to_end: bool) -> AsyncIterator[runs.RunRow]:
    """Gives the run each time that it may have changed. The last one given is where it came to rest."""
    with connection.changes.watching(run) as changed:
        row, asked, pause = await connection.row(run), time.monotonic(), 0.005
        while True:
            yield row
            if row.status not in runs.OPEN:
                return
            resting = row.status == "waiting" and not to_end
            pause = min(pause * 2, RECHECK_SECONDS) if resting else 0.005
            try:
                if resting or time.monotonic() - asked > _ASK_TEMPORAL_SECONDS:
                    asked = time.monotonic()
                    if await _is_still(connection, row) and resting:
                        latest = await connection.row(run)
                        if latest.seq == row.seq and latest.status == "waiting":
                            return
                await connection.changes.wait(changed, pause if resting else RECHECK_SECONDS)
                row = await connection.row(run)
            except PerdureError as error:
                if error.code not in _OUTAGES:
                    raise
                await asyncio.sleep(RECHECK_SECONDS)


async def _is_still(connection: Connection, row: runs.RunRow) -> bool:
    """The log says `waiting` even when a decision is queued or a timer is overdue. Temporal knows better."""
    found = await reconcile(connection, row)
    if found is None or (row.summary.due is not None and row.summary.due <= time.time()):
        return False
    return not (found.raw_description.HasField("pending_workflow_task") or found.raw_description.pending_activities)
