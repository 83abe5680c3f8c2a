"""Erases a user: their sessions, memory and runs, from Postgres and from Temporal."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

from pydantic import BaseModel

from perdure import wire
from perdure.errors import PerdureError
from perdure.starter import deciding
from perdure.starter.connection import Connection
from perdure.starter.following import follow
from perdure.starter.pruning import BATCH, await_forgotten, delete_executions, unless_missing
from perdure.starter.starting import check_name
from perdure.store import changes, erasing, pruning, runs, sessions
from perdure.store.runs import RunRow

DRAIN_SECONDS = 120


class Erased(BaseModel):
    user: str
    runs: int
    sessions: int
    messages: int
    facts: int
    dry_run: bool


async def erase(connection: Connection, user: str, *, dry_run: bool = False) -> Erased:
    """If it stops halfway, the rows still say what is left, so doing it again finishes it."""
    check_name("user", user)
    database, queue = connection.database, connection.queue
    erased = Erased(user=user, dry_run=dry_run, **await erasing.count(database, queue, user))
    if dry_run:
        return erased
    # Sessions go first, since they start runs, and memory last, since runs write it.
    await erasing.remove_sessions(database, queue, user)
    last: list[RunRow] = []
    while found := await erasing.runs_of(database, queue, user, BATCH):
        await _remove(connection, last := found)
    await erasing.remove_rest(database, queue, user)
    await await_forgotten(connection, last)
    return erased


async def drop_if_erased(connection: Connection, session: sessions.SessionRow, run: str) -> None:
    """For a run that a session has just started: an erasure may have passed in the meantime."""
    if await sessions.get(connection.database, session.key) is None and (
        row := await runs.get(connection.database, run)
    ):
        await _remove(connection, [row])


async def _remove(connection: Connection, rows: Sequence[RunRow]) -> None:
    await asyncio.gather(*(_stop(connection, row) for row in rows if row.status in runs.OPEN))
    lineages, any_time = list({row.origin.lineage for row in rows}), datetime.max.replace(tzinfo=UTC)
    async with pruning.removing(connection.database, connection.queue, any_time, lineages) as removal:
        await delete_executions(connection, removal.rows)


async def _stop(connection: Connection, row: RunRow) -> None:
    """Not a cancellation, which needs a worker and would undo the run's writes."""
    served = await changes.count_workers(connection.database, row.queue)
    # A call under way would store its result after the erasure, so it is let finish first.
    if served and await deciding.signal(connection, row, wire.PAUSE, b'{"by":"erasure"}'):
        try:
            with suppress(PerdureError):
                async with asyncio.timeout(DRAIN_SECONDS):
                    async for _ in follow(connection, row.id, to_end=False):
                        pass
        except TimeoutError:
            message = f"Run '{row.id}' is paused, but still in a call, so the erasure is not complete. Repeat it later."
            raise PerdureError("still_running", message) from None
    await unless_missing(connection.temporal.get_workflow_handle(row.id).terminate(reason="erased"))
    await erasing.close_run(connection.database, row.id)
