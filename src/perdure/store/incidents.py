"""Incidents that alert rules opened, and the notices that each one owes."""

from datetime import timedelta
from typing import Any

from perdure.store.database import Database

# What ended before the last incident closed belongs to that incident.
_WINDOW = """
SELECT count(*) AS runs, count(*) FILTER (WHERE status = 'failed') AS failed FROM perdure.tallies
WHERE queue = $1 AND flow = $3 AND status IN ('completed', 'failed') AND NOT is_fork AND ended_at > greatest(
    now() - $4::interval, (SELECT max(closed_at) FROM perdure.incidents WHERE queue = $1 AND rule = $2))
"""
_RAISE = """
INSERT INTO perdure.incidents (queue, rule, flow, tier, runs, failed, fallback) VALUES ($1, $2, $3, $4, $5, $6, $7)
ON CONFLICT (queue, rule) WHERE closed_at IS NULL
DO UPDATE SET (flow, tier, runs, failed, fallback) = ($3, $4, $5, $6, $7) WHERE incidents.tier < $4 RETURNING *
"""
_OPEN = "queue = $1 AND rule = $2 AND closed_at IS NULL"


async def fallback(database: Database, queue: str, flow: str) -> str | None:
    """The flow that takes this one's new runs, while an incident says so."""
    query = """SELECT fallback FROM perdure.incidents
        WHERE queue = $1 AND flow = $2 AND closed_at IS NULL AND fallback IS NOT NULL ORDER BY id LIMIT 1"""
    found: str | None = await database.value(query, queue, flow)
    return found


async def lock(sql: Any, queue: str, rule: str) -> None:
    """Until the transaction ends, so that no judgement rests on a window that a close has just emptied."""
    await sql.execute("SELECT pg_advisory_xact_lock(1634493810, hashtext($1 || '/' || $2))", queue, rule)


async def window(sql: Any, queue: str, rule: str, flow: str, length: timedelta) -> tuple[int, int]:
    """How many runs ended in it, and how many of those failed."""
    runs, failed = await sql.fetchrow(_WINDOW, queue, rule, flow, length)
    return runs, failed


async def raise_to(
    sql: Any, queue: str, rule: str, flow: str, tier: int, runs: int, failed: int, fallback: str | None
) -> Any:
    """Opens an incident, or raises the open one. None if that has reached this tier before."""
    return await sql.fetchrow(_RAISE, queue, rule, flow, tier, runs, failed, fallback)


async def owe_notice(sql: Any, incident: int, tier: int, data: bytes) -> None:
    query = "INSERT INTO perdure.notices (incident, tier, data) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING"
    await sql.execute(query, incident, tier, data)


async def prolong(sql: Any, queue: str, rule: str) -> None:
    await sql.execute(f"UPDATE perdure.incidents SET last_bad_at = now() WHERE {_OPEN}", queue, rule)


async def close_if_quiet(sql: Any, queue: str, rule: str, quiet: timedelta) -> None:
    """A flow that its fallback stands in for is quiet whether or not it is mended, so that waits for a person."""
    query = f"""UPDATE perdure.incidents SET closed_at = now()
        WHERE {_OPEN} AND fallback IS NULL AND last_bad_at < now() - $3::interval"""
    await sql.execute(query, queue, rule, quiet)


async def close(database: Database, queue: str, rule: str, by: str) -> Any:
    """None if the rule has no open incident."""
    query = f"UPDATE perdure.incidents SET closed_at = clock_timestamp(), closed_by = $3 WHERE {_OPEN} RETURNING *"
    async with database.transaction() as sql:
        await lock(sql, queue, rule)
        return await sql.fetchrow(query, queue, rule, by)


async def owed(database: Database, queue: str) -> list[Any]:
    query = """SELECT notices.*, rule FROM perdure.notices JOIN perdure.incidents ON id = incident
        WHERE NOT started AND queue = $1 ORDER BY incident, notices.tier"""
    return await database.fetch(query, queue)


async def mark_started(database: Database, incident: int, tier: int) -> None:
    await database.fetch("UPDATE perdure.notices SET started = true WHERE incident = $1 AND tier = $2", incident, tier)


async def latest(database: Database, queue: str, limit: int) -> list[Any]:
    """The open ones, and then the newest."""
    query = """SELECT *, ARRAY(SELECT run FROM perdure.notices WHERE incident = id AND started ORDER BY tier) AS notices
        FROM perdure.incidents WHERE queue = $1 ORDER BY closed_at IS NULL DESC, id DESC LIMIT $2"""
    return await database.fetch(query, queue, limit)
