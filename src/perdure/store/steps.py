"""Narrow reads for the studio's pages."""

from perdure.core.plain import decode, encode
from perdure.core.run import Event
from perdure.store.database import Database
from perdure.store.runs import RunRow

PAGE = 5000
MARKS = ("step_started", "step_finished", "step_failed", "step_stopped", "step_skipped")


async def events_of(database: Database, row: RunRow, step: str) -> list[Event]:
    """One step's events in the current try. Only those that mention it are decoded."""
    query = "SELECT seq, kind, data FROM perdure.events WHERE run = $1 AND seq > $2 ORDER BY seq LIMIT $3"
    mention, after, events = b'"step":' + encode(step), row.origin.first_seq, list[Event]()
    while True:
        rows = await database.fetch(query, row.id, after, PAGE)
        events += [{"seq": seq, "kind": kind, **decode(data)} for seq, kind, data in rows if mention in data]
        if len(rows) < PAGE:
            return [event for event in events if event.get("step") == step]
        after = rows[-1]["seq"]


async def uses_version(database: Database, queue: str, version: str) -> bool:
    query = """SELECT EXISTS (SELECT FROM perdure.figures WHERE queue = $1 AND flow = v.flow AND version = $2)
        OR EXISTS (SELECT FROM perdure.release_changes WHERE queue = $1 AND flow = v.flow AND version = $2)
        OR EXISTS (SELECT FROM perdure.runs WHERE queue = $1 AND flow = v.flow AND version = $2)
        FROM perdure.versions AS v WHERE version = $2"""
    return bool(await database.value(query, queue, version))
