"""Reads what people did, from the three append-only tables that hold it."""

from collections.abc import Sequence
from datetime import datetime

from perdure.core.plain import decode, encode
from perdure.core.run import Event
from perdure.store.database import Database
from perdure.store.runs import RunRow

_TRAIL = """
SELECT run, seq, kind, data, NULL::timestamptz AS at, true AS superseded FROM perdure.superseded
WHERE run = ANY($1) AND kind = ANY($2)
UNION ALL SELECT run, seq, kind, data, NULL, false FROM perdure.events WHERE run = ANY($1) AND kind = ANY($2)
UNION ALL SELECT run, NULL, 'decision', data, at, false FROM perdure.turned_away WHERE run = ANY($1)
ORDER BY run, seq, superseded DESC, at
"""

# The hour allows for the clocks of Temporal and Postgres differing. The entries themselves are filtered exactly.
_ACTIVE = """
SELECT * FROM perdure.runs WHERE queue = $1 AND id > $2
    AND ($4::timestamptz IS NULL OR started_at <= $4 + interval '1 hour')
    AND ($3::timestamptz IS NULL OR updated_at >= $3 - interval '1 hour'
        OR EXISTS (SELECT FROM perdure.turned_away WHERE run = runs.id AND at >= $3))
ORDER BY id LIMIT 200
"""


async def read(database: Database, runs: Sequence[str], kinds: Sequence[str]) -> dict[str, list[Event]]:
    """By run: its log's events of these kinds in order, and then the acts that no workflow saw, which have no `seq`."""
    found: dict[str, list[Event]] = {run: [] for run in runs}
    for row in await database.fetch(_TRAIL, runs, kinds):
        known = {"seq": row["seq"], "kind": row["kind"], "superseded": row["superseded"]}
        found[row["run"]].append({**known, "at": row["at"] and row["at"].timestamp(), **decode(row["data"])})
    return {run: _without_echoes(events) for run, events in found.items()}


def _without_echoes(events: list[Event]) -> list[Event]:
    """A workflow task that is done again mostly logs the same things, a moment later. Those happened once."""
    if not any(event["superseded"] for event in events):
        return events
    told = {_substance(event) for event in events if not event["superseded"]}
    kept = []
    for event in events:
        if not event["superseded"] or _substance(event) not in told:
            kept.append(event)
            told.add(_substance(event))
    return kept


def _substance(event: Event) -> bytes:
    return encode({name: fact for name, fact in event.items() if name not in ("seq", "at", "superseded")})


async def active_runs(
    database: Database, queue: str, since: datetime | None, until: datetime | None, after: str
) -> list[RunRow]:
    """A page of the runs that may have an entry between these times, by id."""
    return [RunRow.from_row(row) for row in await database.fetch(_ACTIVE, queue, after, since, until)]
