"""Removes finished runs. A run and its forks share their journal and values, so they go together or not at all."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from perdure.store import facts
from perdure.store.database import Database
from perdure.store.runs import RunRow

# Every table that holds a run's data is in one of these lists, with the column that names its owner.
BY_RUN = {"events": "run", "superseded": "run", "turned_away": "run", "requests": "run", "progress": "run"}
BY_LINEAGE = {"journal": "lineage", "memories": "lineage"}

_LINEAGE_LOCK = 1886549358
"""The trigger `join_lineage` shares it."""

_NEEDED = """EXISTS (SELECT FROM perdure.runs AS kin WHERE kin.lineage = runs.lineage
    AND (kin.status IN ('running', 'waiting') OR kin.updated_at >= $2 OR kin.queue <> $1))"""

_OLD = f"""
SELECT * FROM perdure.runs WHERE queue = $1 AND started_at < $2 AND (started_at, id) > ($4, $5)
    AND ($3::text IS NULL OR flow = $3) AND NOT {_NEEDED}
ORDER BY started_at, id LIMIT $6
"""
_STILL_OLD = f"SELECT * FROM perdure.runs WHERE lineage = ANY($3) AND NOT {_NEEDED} ORDER BY started_at, id"

# A start that was refused, or that found its run already there, has stored its inputs under a lineage with no run.
_STRAYS = """
DELETE FROM perdure.owners WHERE (lineage, key) IN (
    SELECT lineage, key FROM perdure.owners WHERE since < least($1, now() - interval '1 hour')
        AND NOT EXISTS (SELECT FROM perdure.runs WHERE runs.lineage = owners.lineage) LIMIT 1000
) RETURNING key
"""
_TWINS = """DELETE FROM perdure.owners WHERE key = ANY($1) AND since < now() - interval '1 minute'
    AND NOT EXISTS (SELECT FROM perdure.runs WHERE runs.lineage = owners.lineage)"""


async def old_runs(
    database: Database, queue: str, before: datetime, flow: str | None, after: tuple[datetime, str], limit: int
) -> list[RunRow]:
    """A page of the runs whose whole lineage had ended by that time, the oldest first."""
    return [RunRow.from_row(row) for row in await database.fetch(_OLD, queue, before, flow, *after, limit)]


async def runs_of(database: Database, queue: str, before: datetime, lineages: Sequence[str]) -> list[RunRow]:
    return [RunRow.from_row(row) for row in await database.fetch(_STILL_OLD, queue, before, lineages)]


@dataclass
class Removal:
    rows: list[RunRow]
    value_bytes: int = 0


@asynccontextmanager
async def removing(database: Database, queue: str, before: datetime, lineages: Sequence[str]) -> AsyncIterator[Removal]:
    """Hold these lineages against retries and forks, give those that are still unneeded, and remove them at the end."""
    async with database.transaction() as sql:
        # In order, so that two prunes can't deadlock.
        await sql.execute(
            """SELECT pg_advisory_xact_lock($1, hash)
            FROM (SELECT hashtext(lineage) AS hash FROM unnest($2::text[]) AS lineage ORDER BY 1) AS ordered""",
            *(_LINEAGE_LOCK, lineages),
        )
        await sql.execute("SELECT FROM perdure.runs WHERE lineage = ANY($1) FOR UPDATE", lineages)
        removal = Removal([RunRow.from_row(row) for row in await sql.fetch(_STILL_OLD, queue, before, lineages)])
        yield removal
        runs, gone = [row.id for row in removal.rows], list({row.origin.lineage for row in removal.rows})
        # First, since the audit trail refuses to lose the rows of a run that exists.
        await sql.execute("DELETE FROM perdure.runs WHERE id = ANY($1)", runs)
        for tables, owners in ((BY_RUN, runs), (BY_LINEAGE, gone)):
            for table, column in tables.items():
                await sql.execute(f"DELETE FROM perdure.{table} WHERE {column} = ANY($1)", owners, timeout=600)
        await sql.execute("INSERT INTO perdure.pruned SELECT unnest($1::text[]) ON CONFLICT DO NOTHING", gone)
        released = await sql.fetch("DELETE FROM perdure.owners WHERE lineage = ANY($1) RETURNING key", gone)
        # A repeated start has stored the same inputs again, under a lineage that never got a run.
        await sql.execute(_TWINS, [row["key"] for row in released])
        removal.value_bytes = await _drop_values(sql, released)


async def sweep(database: Database, before: datetime) -> int:
    """Remove the values that no run came to own, and give their bytes."""
    await database.fetch("DELETE FROM perdure.pruned WHERE at < now() - interval '7 days'")
    freed = 0
    while True:
        async with database.transaction() as sql:
            if not (released := await sql.fetch(_STRAYS, before)):
                return freed
            freed += await _drop_values(sql, released)


async def release_unstarted(database: Database, lineage: str) -> None:
    """Remove what was stored for a start that was refused."""
    query = """DELETE FROM perdure.owners WHERE lineage = $1
        AND NOT EXISTS (SELECT FROM perdure.runs WHERE lineage = $1) RETURNING key"""
    async with database.transaction() as sql:
        await _drop_values(sql, await sql.fetch(query, lineage))


async def idle_sessions(database: Database, queue: str, before: datetime, flow: str | None, *, remove: bool) -> int:
    """Count, and perhaps remove, the sessions that nobody has written to since then and whose runs are over."""
    idle = """FROM perdure.sessions WHERE queue = $1 AND updated_at < $2 AND handled = sent
        AND ($3::text IS NULL OR flow = $3) AND NOT EXISTS (
            SELECT FROM perdure.messages JOIN perdure.runs ON runs.id = run WHERE session = key
                AND messages.status IN ('asking', 'waiting')
                AND (runs.updated_at >= $2 OR runs.status IN ('running', 'waiting'))
        )"""
    if not remove:
        return int(await database.value(f"SELECT count(*) {idle}", queue, before, flow))
    query = f"""WITH gone AS (DELETE {idle} RETURNING owner, id), facts AS (
        DELETE FROM perdure.facts USING gone WHERE queue = $1 AND facts.owner = gone.owner AND scope = $4 || gone.id
    ) SELECT count(*) FROM gone"""
    async with database.transaction() as sql:
        return int(await sql.fetchval(query, queue, before, flow, facts.SESSION, timeout=600))


async def _drop_values(sql: Any, released: Sequence[Any]) -> int:
    keys = [row["key"] for row in released]
    # Storing a value locks it too. The next statement therefore sees every owner that a start has just added.
    await sql.execute("SELECT FROM perdure.blobs WHERE key = ANY($1) ORDER BY key FOR UPDATE", keys, timeout=600)
    query = """WITH gone AS (
        DELETE FROM perdure.blobs WHERE key = ANY($1) AND NOT EXISTS (SELECT FROM perdure.owners WHERE key = blobs.key)
        RETURNING octet_length(data) AS size
    ) SELECT coalesce(sum(size), 0) FROM gone"""
    return int(await sql.fetchval(query, keys, timeout=600))
