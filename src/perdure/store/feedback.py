"""What users thought of runs."""

from datetime import datetime
from typing import Any

from perdure.store.database import Database

_GIVE = """
INSERT INTO perdure.feedback (run, queue, flow, version, author, speaker, rating, comment)
SELECT id, queue, flow, version, $2, $3, $4, $5 FROM perdure.runs WHERE id = $1 FOR KEY SHARE
ON CONFLICT (run, author, speaker) DO UPDATE SET id = DEFAULT, rating = $4, comment = $5, at = now() RETURNING *
"""


async def give(database: Database, run: str, author: str, speaker: str, rating: str, comment: bytes) -> Any:
    """It replaces what the same author gave for the same speaker. None if the run has just been pruned."""
    return await database.row(_GIVE, run, author, speaker, rating, comment)


async def page(database: Database, queue: str, limit: int, before: int | None, **wanted: str | None) -> list[Any]:
    """The newest first. `wanted` holds the values of columns."""
    given = {column: value for column, value in wanted.items() if value is not None}
    where = "".join(f" AND {column} = ${at}" for at, column in enumerate(given, 4))
    query = f"SELECT * FROM perdure.feedback WHERE queue = $1 AND id < $2{where} ORDER BY id DESC LIMIT $3"
    return await database.fetch(query, queue, 2**63 - 1 if before is None else before, limit, *given.values())


async def ratings(database: Database, queue: str, since: datetime) -> list[Any]:
    query = """SELECT flow, version, rating, count(*) FROM perdure.feedback WHERE queue = $1 AND at >= $2
        GROUP BY flow, version, rating"""
    return await database.fetch(query, queue, since)
