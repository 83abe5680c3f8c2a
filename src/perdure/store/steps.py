"""Narrow reads for the studio's pages."""

from perdure.core.plain import decode, encode
from perdure.core.run import Event
from perdure.store.database import Database
from perdure.store.runs import RunRow

MARKS = ("step_started", "step_finished", "step_failed", "step_stopped", "step_skipped")


async def events_of(database: Database, row: RunRow, step: str) -> list[Event]:
    """One step's events in the current try. Postgres leaves out those that do not mention it."""
    query = "SELECT seq, kind, data FROM perdure.events WHERE run = $1 AND seq > $2 AND position($3 IN data) > 0"
    rows = await database.fetch(f"{query} ORDER BY seq", row.id, row.origin.first_seq, b'"step":' + encode(step))
    events = ({"seq": seq, "kind": kind, **decode(data)} for seq, kind, data in rows)
    return [event for event in events if event.get("step") == step]


async def uses_version(database: Database, queue: str, version: str) -> bool:
    query = """SELECT EXISTS (SELECT FROM perdure.figures WHERE queue = $1 AND flow = v.flow AND version = $2)
        OR EXISTS (SELECT FROM perdure.runs WHERE queue = $1 AND flow = v.flow AND version = $2)
        FROM perdure.versions AS v WHERE version = $2"""
    return bool(await database.value(query, queue, version))
