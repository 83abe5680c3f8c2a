"""What calls report while they run: streamed text and failed attempts. None of it enters a history."""

from typing import Any

from perdure.core.plain import decode, encode
from perdure.store.database import Database

# The lock makes ids appear in order, so that a reader's cursor skips nothing.
_ADD = """
WITH added AS (
    INSERT INTO perdure.progress (run, data, kept)
    SELECT notes.* FROM pg_advisory_xact_lock(1885696616), unnest($1::text[], $2::bytea[], $3::boolean[]) AS notes
    RETURNING run
)
SELECT pg_notify('perdure', run) FROM (SELECT DISTINCT run FROM added) AS runs
"""


async def add(database: Database, notes: list[tuple[str, dict[str, Any]]]) -> None:
    kept = [note["kind"] == "retry" for _, note in notes]
    await database.fetch(_ADD, [run for run, _ in notes], [encode(note) for _, note in notes], kept)


async def after(database: Database, run: str, cursor: int) -> list[tuple[int, dict[str, Any]]]:
    query = "SELECT id, data FROM perdure.progress WHERE run = $1 AND id > $2 ORDER BY id"
    return [(row["id"], decode(row["data"])) for row in await database.fetch(query, run, cursor)]


async def sweep(database: Database) -> None:
    await database.fetch(
        """DELETE FROM perdure.progress WHERE NOT kept AND at < now() - interval '1 minute'
        AND (at < now() - interval '1 hour'
            OR NOT EXISTS (SELECT FROM perdure.runs WHERE id = progress.run AND status = 'running'))"""
    )
