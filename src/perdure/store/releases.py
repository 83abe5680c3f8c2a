"""Deployed flows: what each name stands for, and the changes that led there."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import astuple, dataclass, field
from datetime import datetime
from typing import Any

from perdure.core.flow import Program
from perdure.store.database import Database

_ROUTES = """
SELECT flow, wanted.instead_of, percent, now.program AS current, next.program AS canary
FROM (
    SELECT $2::text AS flow, NULL AS instead_of, 0 AS tier
    UNION ALL
    SELECT fallback, flow, tier FROM perdure.incidents WHERE queue = $1 AND closed_at IS NULL AND fallback IS NOT NULL
) AS wanted
LEFT JOIN (SELECT * FROM perdure.releases WHERE queue = $1) AS released USING (flow)
LEFT JOIN (SELECT version, program FROM perdure.versions) AS now ON now.version = released.current
LEFT JOIN (SELECT version, program FROM perdure.versions) AS next ON next.version = released.canary
ORDER BY tier
"""
_SAVE = """
INSERT INTO perdure.releases (queue, flow, current, earlier, canary, percent, canary_change, canary_since, watch)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)
ON CONFLICT (queue, flow) DO UPDATE SET
    (current, earlier, canary, percent, canary_change, canary_since, watch) = ($3, $4, $5, $6, $7, $8, $9)
"""
_STANDING = """SELECT current, earlier, canary, percent, canary_change, canary_since, watch
    FROM perdure.releases WHERE queue = $1 AND flow = $2"""


@dataclass(frozen=True)
class Route:
    """Where new runs of a name go. It has no `current` program unless it is deployed."""

    flow: str
    percent: int | None
    current: bytes | None
    canary: bytes | None


@dataclass(frozen=True)
class Standing:
    current: str
    earlier: list[str] = field(default_factory=list)
    canary: str | None = None
    percent: int = 0
    canary_change: int | None = None
    canary_since: datetime | None = None
    watch: str | None = None


async def routes(database: Database, queue: str, name: str) -> dict[str | None, Route]:
    """The name's own route under None, and the fallback of each flow that has an open incident. One query."""
    rows = await database.fetch(_ROUTES, queue, name)
    return {row["instead_of"]: Route(row["flow"], row["percent"], row["current"], row["canary"]) for row in rows}


async def standing(database: Database, queue: str, flow: str) -> Standing | None:
    row = await database.row(_STANDING, queue, flow)
    return None if row is None else Standing(*row)


async def names(database: Database, queue: str) -> list[str]:
    """Of the flows that are deployed."""
    query = "SELECT flow FROM perdure.releases WHERE queue = $1 ORDER BY flow"
    return [row[0] for row in await database.fetch(query, queue)]


async def names_with_changes(database: Database, queue: str) -> list[str]:
    query = "SELECT DISTINCT flow FROM perdure.release_changes WHERE queue = $1 ORDER BY flow"
    return [row[0] for row in await database.fetch(query, queue)]


@dataclass(frozen=True)
class Held:
    """A flow's release, which nobody else can change meanwhile."""

    session: Any
    queue: str
    flow: str
    standing: Standing | None

    async def save(self, new: Standing) -> None:
        await self.session.execute(_SAVE, self.queue, self.flow, *astuple(new))

    async def now(self) -> datetime:
        """By the clock that dates runs."""
        moment: datetime = await self.session.fetchval("SELECT clock_timestamp()")
        return moment

    async def keep(self, program: Program) -> None:
        query = "INSERT INTO perdure.versions (version, flow, program) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING"
        await self.session.execute(query, program.version, self.flow, program.encoded)

    async def note(self, change: dict[str, Any], findings: Sequence[tuple[str, bytes]]) -> int:
        """`findings` go by their runs. One whose run was pruned meanwhile is dropped."""
        query = """INSERT INTO perdure.release_changes
            (queue, flow, action, version, replaced, percent, by, at, accepted, reason, report)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11) RETURNING id"""
        columns = ("action", "version", "replaced", "percent", "by", "at", "accepted", "reason", "report")
        number: int = await self.session.fetchval(query, self.queue, self.flow, *(change[name] for name in columns))
        query = "INSERT INTO perdure.findings SELECT $1, $2, id, $4 FROM perdure.runs WHERE id = $3 FOR KEY SHARE"
        await self.session.executemany(query, [(number, at, *finding) for at, finding in enumerate(findings)])
        return number


@asynccontextmanager
async def hold(database: Database, queue: str, flow: str) -> AsyncIterator[Held]:
    async with database.transaction() as session:
        # A first deploy has no row to lock.
        await session.execute("SELECT pg_advisory_xact_lock(hashtextextended($1, 0))", f"release/{queue}/{flow}")
        row = await session.fetchrow(_STANDING, queue, flow)
        yield Held(session, queue, flow, None if row is None else Standing(*row))


async def changes(database: Database, queue: str, flow: str, limit: int) -> list[Any]:
    query = "SELECT * FROM perdure.release_changes WHERE queue = $1 AND flow = $2 ORDER BY id DESC LIMIT $3"
    return await database.fetch(query, queue, flow, limit)


async def report(database: Database, queue: str, flow: str, change: int) -> tuple[bytes | None, list[bytes]]:
    """With the findings whose runs still exist."""
    query = "SELECT report FROM perdure.release_changes WHERE queue = $1 AND flow = $2 AND id = $3::numeric"
    if (found := await database.value(query, queue, flow, change)) is None:
        return None, []
    query = "SELECT data FROM perdure.findings WHERE change = $1 ORDER BY position"
    return found, [row[0] for row in await database.fetch(query, change)]


async def versions(database: Database, queue: str, flow: str) -> list[Any]:
    """Every version that has run or met the gate, the newest first."""
    query = """
        WITH ran AS (
            SELECT version, count(*) AS runs, count(*) FILTER (WHERE status IN ('running', 'waiting')) AS open,
                min(started_at) AS since
            FROM perdure.runs WHERE queue = $1 AND flow = $2 GROUP BY version
        ), changed AS (SELECT * FROM perdure.release_changes WHERE queue = $1 AND flow = $2),
        gated AS (
            SELECT DISTINCT ON (version) version, id, action, by, at FROM changed
            WHERE action IN ('deployed', 'canary', 'refused') ORDER BY version, action = 'refused', id DESC
        )
        SELECT version, action, by, at, coalesce(runs, 0) AS runs, coalesce(open, 0) AS open, EXISTS (
            SELECT FROM changed WHERE action = 'rolled_back' AND replaced = gated.version AND id > gated.id
        ) AS rolled_back
        FROM gated FULL JOIN ran USING (version) ORDER BY coalesce(at, since) DESC"""
    return await database.fetch(query, queue, flow)


async def was_released(database: Database, queue: str, flow: str, version: str) -> bool:
    query = """SELECT true FROM perdure.release_changes
        WHERE queue = $1 AND flow = $2 AND version = $3 AND action IN ('deployed', 'canary') LIMIT 1"""
    return bool(await database.value(query, queue, flow, version))


async def pin(database: Database, run: str, version: str) -> None:
    """A run has moved to this version."""
    await database.fetch("UPDATE perdure.runs SET version = $2 WHERE id = $1", run, version)
