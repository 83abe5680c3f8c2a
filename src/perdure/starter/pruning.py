"""Removes old finished runs from Postgres and from Temporal."""

import asyncio
import os
import time
from collections.abc import Awaitable, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.workflowservice.v1 import DeleteWorkflowExecutionRequest

from perdure.errors import InvalidError, PerdureError
from perdure.starter.audit import Entry, entries_of
from perdure.starter.connection import Connection, explained
from perdure.starter.starting import check_name
from perdure.store import pruning, trail
from perdure.store.runs import RunRow

BATCH = 50
FORGET_SECONDS = 90.0


class Pruned(BaseModel):
    """`value_bytes` counts the large values that went with the runs. A dry run does not work it out."""

    runs: list[str]
    value_bytes: int | None
    dry_run: bool
    sessions: int = 0


async def prune(
    connection: Connection,
    older_than: timedelta,
    *,
    flow: str | None = None,
    dry_run: bool = False,
    audit_file: str | Path | None = None,
) -> Pruned:
    """Remove the runs that ended this long ago, unless a fork is newer. Their trail is first added to `audit_file`."""
    check_name("flow", flow)
    if older_than < timedelta(0):
        raise InvalidError("invalid_input", "The age of the runs to prune can't be negative.")
    database, queue = connection.database, connection.queue
    before = await database.value("SELECT now()") - older_than
    removed: dict[str, None] = {}
    freed, after, last = 0, (datetime.fromtimestamp(0, UTC), ""), list[RunRow]()
    while found := await pruning.old_runs(database, queue, before, flow, after, BATCH):
        after, lineages = (found[-1].started_at, found[-1].id), list({row.origin.lineage for row in found})
        if dry_run:
            removed |= {row.id: None for row in await pruning.runs_of(database, queue, before, lineages)}
            continue
        async with pruning.removing(database, queue, before, lineages) as removal:
            if audit_file is not None:
                await asyncio.to_thread(_keep, Path(audit_file), await entries_of(connection, removal.rows))
            # Temporal goes first. If this stops halfway, the rows still say what is left to delete.
            await delete_executions(connection, removal.rows)
        removed |= {row.id: None for row in removal.rows}
        freed, last = freed + removal.value_bytes, removal.rows or last
    sessions = await pruning.idle_sessions(database, queue, before, flow, remove=not dry_run)
    if dry_run:
        return Pruned(runs=list(removed), value_bytes=None, dry_run=True, sessions=sessions)
    freed += await pruning.sweep(database, before)
    await await_forgotten(connection, last)
    return Pruned(runs=list(removed), value_bytes=freed, dry_run=False, sessions=sessions)


def _keep(path: Path, entries: Sequence[Entry]) -> None:
    try:
        with path.open("ab") as file:
            file.writelines(entry.model_dump_json().encode() + b"\n" for entry in entries)
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        message = f"{path}: the audit trail can't be written ({error.strerror}), so its runs were kept."
        raise InvalidError("invalid_input", message) from None


async def delete_executions(connection: Connection, rows: Sequence[RunRow]) -> None:
    """Every try and rollover has a history of its own."""
    temporal = connection.temporal
    logged = await trail.read(connection.database, [row.id for row in rows], ["execution"])

    async def delete(run: str) -> None:
        # The latest is asked for too, since one that was terminated before it began has logged nothing.
        latest = await unless_missing(temporal.get_workflow_handle(run).describe())
        known = [event["id"] for event in logged[run] if event["kind"] == "execution"]
        for execution in dict.fromkeys([*known, latest.run_id] if latest else known):
            request = DeleteWorkflowExecutionRequest(
                namespace=temporal.namespace, workflow_execution=WorkflowExecution(workflow_id=run, run_id=execution)
            )
            await unless_missing(temporal.workflow_service.delete_workflow_execution(request, retry=True))

    await asyncio.gather(*(delete(row.id) for row in rows))


async def await_forgotten(connection: Connection, rows: Sequence[RunRow]) -> None:
    """Temporal deletes in the background, and refuses an id until it has."""
    deadline, pause = time.monotonic() + FORGET_SECONDS, 0.01
    for row in rows:
        handle = connection.temporal.get_workflow_handle(row.id)
        while time.monotonic() < deadline and await unless_missing(handle.describe()):
            await asyncio.sleep(pause := min(pause * 2, 0.5))


async def unless_missing(call: Awaitable[Any]) -> Any:
    try:
        with explained():
            return await call
    except PerdureError as error:
        if error.code != "not_found":
            raise
        return None
