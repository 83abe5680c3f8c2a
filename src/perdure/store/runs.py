"""Runs and the flow versions that they are pinned to."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import perdure.nodes  # noqa: F401  (a stored program names node kinds)
from perdure.core.flow import Program
from perdure.core.machine import Summary
from perdure.core.state import Origin, Status
from perdure.store.database import Database

OPEN = ("running", "waiting")

_CREATE = """
WITH version AS (
    INSERT INTO perdure.versions (version, flow, program) SELECT $4, $3, $8 WHERE $8::bytea IS NOT NULL
    ON CONFLICT DO NOTHING
)
INSERT INTO perdure.runs (id, queue, flow, version, lineage, start_digest, origin, end_user)
VALUES ($1, $2, $3, $4, $5, $6, $7, $9)
ON CONFLICT DO NOTHING RETURNING *
"""


@dataclass(frozen=True)
class RunRow:
    id: str
    queue: str
    flow: str
    version: str
    start_digest: str
    status: Status
    origin: Origin
    summary: Summary
    seq: int
    heard_from: bool
    """The workflow of the current try has logged something."""
    started_at: datetime
    updated_at: datetime

    @classmethod
    def from_row(cls, row: Any) -> RunRow:
        return cls(
            *(row["id"], row["queue"], row["flow"], row["version"], row["start_digest"], row["status"]),
            Origin.model_validate_json(row["origin"]),
            Summary.model_validate_json(row["summary"]),
            *(row["seq"], row["fence"][0] >= row["attempt"], row["started_at"], row["updated_at"]),
        )


def _one(row: Any) -> RunRow | None:
    return None if row is None else RunRow.from_row(row)


async def create(
    database: Database, queue: str, program: Program, origin: Origin, start_digest: str, *, version_is_stored: bool
) -> RunRow | None:
    """None if the id is taken."""
    about = (origin.id, queue, program.flow.name, program.version, origin.lineage, start_digest, origin.encode())
    return _one(await database.row(_CREATE, *about, None if version_is_stored else program.encoded, origin.user))


async def get(database: Database, run: str) -> RunRow | None:
    return None if "\0" in run else _one(await database.row("SELECT * FROM perdure.runs WHERE id = $1", run))


async def page(
    database: Database, queue: str, limit: int, *, flow: str | None, status: str | None, before: RunRow | None
) -> list[RunRow]:
    """The newest first."""
    where, args = ["queue = $2"], list[Any]([limit, queue])
    for column, wanted in (("flow", flow), ("status", status)):
        if wanted is not None:
            args.append(wanted)
            where.append(f"{column} = ${len(args)}")
    if before is not None:
        args += [before.started_at, before.id]
        where.append(f"(started_at, id) < (${len(args) - 1}, ${len(args)})")
    query = f"SELECT * FROM perdure.runs WHERE {' AND '.join(where)} ORDER BY started_at DESC, id DESC LIMIT $1"
    return [RunRow.from_row(row) for row in await database.fetch(query, *args)]


async def exceed(database: Database, queue: str, most: int, since: datetime | None, until: datetime | None) -> bool:
    """Whether more than so many runs were under way between these times."""
    query = """SELECT true FROM perdure.runs WHERE queue = $1 AND updated_at >= coalesce($3::timestamptz, '-infinity')
        AND started_at < coalesce($4::timestamptz, 'infinity') OFFSET $2 LIMIT 1"""
    return bool(await database.value(query, queue, most, since, until))


async def reopen(database: Database, seen: RunRow, origin: Origin, version: str) -> RunRow | None:
    """Begin the next try of a run that is over. None if someone else just did."""
    summary = Summary(carried=seen.summary.carried.model_copy(update={"seq": seen.seq}))
    query = """
        WITH stale AS (DELETE FROM perdure.progress WHERE run = $1)
        UPDATE perdure.runs SET attempt = $2, origin = $3, summary = $4, version = $5, status = 'running',
            updated_at = now()
        WHERE id = $1 AND attempt = $2 - 1 AND status NOT IN ('running', 'waiting') RETURNING *"""
    return _one(await database.row(query, seen.id, origin.attempt, origin.encode(), summary.encode(), version))


@asynccontextmanager
async def if_unheard_from(database: Database, row: RunRow) -> AsyncIterator[bool]:
    """Whether this try has still logged nothing. If so, it can't until the block ends."""
    query = "SELECT true FROM perdure.runs WHERE id = $1 AND attempt = $2 AND fence[1] < attempt FOR UPDATE"
    async with database.transaction() as connection:
        yield bool(await connection.fetchval(query, row.id, row.origin.attempt))


async def forget_unstarted(database: Database, origin: Origin) -> None:
    await database.fetch(
        "DELETE FROM perdure.runs WHERE id = $1 AND lineage = $2 AND seq = 0", origin.id, origin.lineage
    )


async def never_heard_from(database: Database, queue: str) -> list[RunRow]:
    """Runs whose starter may have died between recording them and telling Temporal."""
    query = """SELECT * FROM perdure.runs WHERE queue = $1 AND status = 'running' AND fence[1] < attempt
        AND updated_at < now() - interval '20 seconds' ORDER BY updated_at DESC LIMIT 100"""
    return [RunRow.from_row(row) for row in await database.fetch(query, queue)]


async def still_open(database: Database, queue: str, ids: list[str]) -> list[RunRow]:
    query = "SELECT * FROM perdure.runs WHERE id = ANY($2) AND queue = $1 AND status IN ('running', 'waiting')"
    return [RunRow.from_row(row) for row in await database.fetch(query, queue, ids)]


async def program(database: Database, version: str) -> Program:
    encoded = await database.value("SELECT program FROM perdure.versions WHERE version = $1", version)
    return Program.from_encoded(encoded)
