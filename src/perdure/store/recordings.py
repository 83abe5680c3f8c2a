"""Reads all that is known of many runs at once, in a fixed number of queries."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from perdure.core.effects import Outcome, Record
from perdure.core.plain import decode
from perdure.core.run import Event
from perdure.store.database import Database
from perdure.store.runs import RunRow


class Result(Record):
    """A call that the journal holds a result for, and the try of the run that made it."""

    call: str
    run: str
    attempt: int
    outcome: Outcome
    write: bool = False
    generation: int = 0


async def events(database: Database, rows: Sequence[RunRow]) -> dict[str, list[Event]]:
    """By run. A log stops where its row says, so the two agree even if the run has moved on since."""
    query = """SELECT run, events.seq, kind, data FROM unnest($1::text[], $2::bigint[]) AS wanted (run, seq)
        JOIN perdure.events USING (run) WHERE events.seq <= wanted.seq ORDER BY run, events.seq"""
    found = defaultdict(list)
    for run, seq, kind, data in await database.fetch(query, [row.id for row in rows], [row.seq for row in rows]):
        found[run].append({"seq": seq, "kind": kind, **decode(data)})
    return found


async def results(database: Database, lineages: Sequence[str]) -> dict[str, dict[str, Result]]:
    """By lineage and call key."""
    query = """SELECT lineage, key, call, run, attempt, slot IS NOT NULL AS write, generation, outcome
        FROM perdure.journal WHERE lineage = ANY($1) AND state IN ('done', 'undone')"""
    found: dict[str, dict[str, Result]] = defaultdict(dict)
    for row in await database.fetch(query, lineages):
        outcome = Outcome.model_validate_json(row["outcome"])
        found[row["lineage"]][row["key"].hex] = Result.model_validate({**row, "outcome": outcome})
    return found


async def memories(database: Database, lineages: Sequence[str]) -> dict[str, dict[str, Any]]:
    """By lineage and key."""
    query = "SELECT lineage, key, data FROM perdure.memories WHERE lineage = ANY($1)"
    found: dict[str, dict[str, Any]] = defaultdict(dict)
    for lineage, key, data in await database.fetch(query, lineages):
        found[lineage][key.hex] = decode(data)
    return found


async def owned(database: Database, lineage: str) -> set[str]:
    """The keys of a lineage's stored values."""
    return {row[0].hex for row in await database.fetch("SELECT key FROM perdure.owners WHERE lineage = $1", lineage)}


async def fence(database: Database, run: str) -> list[int]:
    return list(await database.value("SELECT fence FROM perdure.runs WHERE id = $1", run))


async def find_version(database: Database, start: str) -> str | None:
    """The one version whose name begins so."""
    rows = await database.fetch("SELECT version FROM perdure.versions WHERE starts_with(version, $1) LIMIT 2", start)
    return rows[0][0] if len(rows) == 1 else None
