"""The runs that a release is judged on."""

from datetime import datetime

from perdure.store.database import Database
from perdure.store.runs import RunRow

# A fork is an experiment. It shares its lineage with a run that began before it.
_REAL = """queue = $1 AND flow = $2 AND fence[1] >= attempt AND NOT EXISTS (
    SELECT FROM perdure.runs AS parent WHERE parent.lineage = runs.lineage AND parent.started_at < runs.started_at
)"""


async def _newest(database: Database, where: str, *args: object) -> list[RunRow]:
    query = f"SELECT * FROM perdure.runs WHERE {_REAL} AND {where} ORDER BY started_at DESC, id DESC LIMIT $3"
    rows = map(RunRow.from_row, await database.fetch(query, *args))
    return [row for row in rows if row.origin.forked_from is None]


async def recent(database: Database, queue: str, flow: str, limit: int) -> list[RunRow]:
    return await _newest(database, "true", queue, flow, limit)


async def at_rest(
    database: Database, queue: str, flow: str, version: str, limit: int, since: datetime | None = None
) -> list[RunRow]:
    """The newest of a version that have completed, have failed or are waiting."""
    where = """version = $4 AND status IN ('completed', 'failed', 'waiting')
        AND started_at >= coalesce($5, '-infinity'::timestamptz)"""
    return await _newest(database, where, queue, flow, limit, version, since)


async def open_runs(database: Database, queue: str, after: str, limit: int) -> list[RunRow]:
    """A page, by id."""
    query = """SELECT * FROM perdure.runs WHERE queue = $1 AND status IN ('running', 'waiting') AND id > $2
        ORDER BY id LIMIT $3"""
    return [RunRow.from_row(row) for row in await database.fetch(query, queue, after, limit)]
