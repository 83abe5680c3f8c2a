"""Sums of what runs did, by day, and the marks that make each run count once."""

from collections.abc import AsyncIterator, Iterable, Mapping
from datetime import date
from typing import Any

from perdure.store.database import Database

Key = tuple[str, date, str, str]
"""A flow, a day, a version and a node."""

_TAKE = """
WITH taken AS (
    UPDATE perdure.runs SET counted = attempt::text || status WHERE id = ANY(ARRAY(
        SELECT id FROM perdure.runs WHERE queue = $1 AND status <> 'running' AND counted <> attempt::text || status
        ORDER BY started_at LIMIT $2 FOR NO KEY UPDATE SKIP LOCKED
    )) RETURNING id, flow, version, status, seq, started_at, updated_at, origin, summary
)
SELECT taken.*, coalesce(old.seq, 0) AS counted_seq, old.version AS counted_version, old.counts
FROM taken LEFT JOIN perdure.tallies AS old ON old.run = taken.id
"""
_EVENTS = """
SELECT run, kind, data FROM unnest($1::text[], $2::bigint[], $3::bigint[]) AS span (run, low, high), LATERAL (
    SELECT kind, data FROM perdure.events
    WHERE events.run = span.run AND seq > low AND seq <= high AND kind IN ('step_finished', 'step_failed', 'call')
    OFFSET 0
) AS own
"""
_TALLY = """INSERT INTO perdure.tallies VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)
ON CONFLICT (run) DO UPDATE SET (version, status, ended_at, seq, counts) = ($4, $5, $7, $8, $9)"""
_SUMS = """SELECT flow, day, version, node, counts FROM perdure.figures
JOIN unnest($2::text[], $3::date[], $4::text[], $5::text[]) AS keys (flow, day, version, node)
USING (flow, day, version, node) WHERE queue = $1"""
_SAVE = """INSERT INTO perdure.figures VALUES ($1, $2, $3, $4, $5, $6)
ON CONFLICT (queue, flow, day, version, node) DO UPDATE SET counts = $6"""


async def take_uncounted(sql: Any, queue: str, limit: int) -> list[Any]:
    """Runs that have come to rest since they were last counted. Nothing, while another worker is counting."""
    alone = await sql.fetchval("SELECT pg_try_advisory_xact_lock(1718183797, hashtext($1))", queue)
    return list(await sql.fetch(_TAKE, queue, limit)) if alone else []


def uncounted_events(sql: Any, rows: list[Any]) -> AsyncIterator[Any]:
    spans = [[row[name] for row in rows] for name in ("id", "counted_seq", "seq")]
    events: AsyncIterator[Any] = aiter(sql.cursor(_EVENTS, *spans, prefetch=500))
    return events


async def save_tallies(sql: Any, tallies: Iterable[tuple[Any, ...]]) -> None:
    await sql.executemany(_TALLY, tallies)


async def sums(sql: Any, queue: str, keys: Iterable[Key]) -> dict[Key, bytes]:
    return {tuple(row)[:4]: row["counts"] for row in await sql.fetch(_SUMS, queue, *zip(*keys, strict=True))}


async def save_sums(sql: Any, queue: str, counts: Mapping[Key, bytes]) -> None:
    await sql.executemany(_SAVE, [(queue, *key, encoded) for key, encoded in counts.items()])


async def since(database: Database, queue: str, first: date, flow: str | None) -> list[Any]:
    """Those of one flow and its nodes, or else those of every flow's whole runs."""
    query = "SELECT flow, day, version, node, counts FROM perdure.figures WHERE queue = $1 AND day >= $2"
    if flow is None:
        return await database.fetch(f"{query} AND node = ''", queue, first)
    return await database.fetch(f"{query} AND flow = $3", queue, first, flow)


async def open_runs(database: Database, queue: str, flow: str | None, version: str | None) -> dict[str, int]:
    query = """SELECT status, count(*) FROM perdure.runs WHERE queue = $1 AND status IN ('running', 'waiting')
        AND ($2::text IS NULL OR flow = $2) AND ($3::text IS NULL OR version = $3) GROUP BY status"""
    return {row[0]: row[1] for row in await database.fetch(query, queue, flow, version)}
