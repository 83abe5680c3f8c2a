"""Sessions and their messages. Every query is by key or by a short range, so a long session costs no more."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from secrets import token_hex
from typing import Any, Literal

from perdure.core.effects import Failure, Record
from perdure.core.flow import Program
from perdure.errors import PerdureError
from perdure.store.database import Database

MAX_UNANSWERED = 100
UNSETTLED = 20
"""How many of a session's waiting runs are looked at again, the newest first."""

Stage = Literal["queued", "starting", "running", "asking", "waiting", "answered", "failed"]
UNDER_WAY = ("queued", "starting", "running")

_BUSY = "(handled < sent OR recapped_at < recap_at)"
_WANT_RECAP = "UPDATE perdure.sessions SET recap_at = handled, recap_model = $2 WHERE key = $1"


class Sent(Record):
    """With no `version`, the flow is looked up by `name` when the message has its turn."""

    text: str
    flow: str
    name: str | None = None
    version: str | None = None
    inputs: dict[str, Any] = {}
    by: str = ""
    run: str | None = None


class Told(Record):
    """What came of a message. Its part of the run's log begins `after`; `earlier` is from a run that it left."""

    said: list[dict[str, str]] = []
    earlier: list[dict[str, str]] = []
    after: int = 0
    answers: str | None = None
    """The request that the message was handed to."""
    question: str | None = None
    error: Failure | None = None


class Recap(Record):
    text: str = ""
    names: list[str] = []


@dataclass(frozen=True)
class SessionRow:
    key: str
    id: str
    user: str | None
    flow: str
    sent: int
    handled: int
    recap: Recap
    summarized: int
    recap_at: int
    recapped_at: int
    recap_model: str | None
    started_at: datetime
    updated_at: datetime

    @classmethod
    def from_row(cls, row: Any) -> SessionRow:
        plain = {name: row[name] for name in cls.__annotations__ if name not in ("user", "recap")}
        return cls(**plain, user=row["owner"] or None, recap=Recap.model_validate_json(row["summary"]))


@dataclass(frozen=True)
class MessageRow:
    session: str
    number: int
    id: str
    sent: Sent
    told: Told
    status: Stage
    revision: int
    run: str | None
    seen: int
    sent_at: datetime

    @classmethod
    def from_row(cls, row: Any) -> MessageRow:
        plain = {name: row[name] for name in cls.__annotations__ if name not in ("sent", "told")}
        return cls(**plain, sent=Sent.model_validate_json(row["sent"]), told=Told.model_validate_json(row["outcome"]))


def topic(queue: str) -> str:
    """What a project's workers watch for, to hear of new messages."""
    return f"sessions of {queue}"


async def find(database: Database, queue: str, user: str | None, session: str) -> SessionRow | None:
    query = "SELECT * FROM perdure.sessions WHERE (queue, owner, id) = ($1, $2, $3)"
    row = await database.row(query, queue, user or "", session)
    return None if row is None else SessionRow.from_row(row)


async def get(database: Database, key: str) -> SessionRow | None:
    row = await database.row("SELECT * FROM perdure.sessions WHERE key = $1", key)
    return None if row is None else SessionRow.from_row(row)


async def page(
    database: Database, queue: str, owner: str | None, flow: str | None, limit: int, before: tuple[datetime, str] | None
) -> list[SessionRow]:
    """The last used first. With no `owner`, everyone's."""
    query = """SELECT * FROM perdure.sessions WHERE queue = $1 AND ($2::text IS NULL OR owner = $2)
        AND ($3::text IS NULL OR flow = $3) AND ($5::timestamptz IS NULL OR (updated_at, id) < ($5, $6))
        ORDER BY updated_at DESC, id DESC LIMIT $4"""
    rows = await database.fetch(query, queue, owner, flow, limit, *(before or (None, None)))
    return [SessionRow.from_row(row) for row in rows]


async def append(
    database: Database,
    name: tuple[str, str, str],
    message_id: str,
    sent: Sent,
    *,
    program: Program | None,
    seed: Sequence[tuple[Sent, Told]],
) -> MessageRow:
    """The new message, or the one that has this id. `name` is the queue, the owner and the session's id."""
    async with database.transaction() as sql:
        if program is not None:
            keep = "INSERT INTO perdure.versions (version, flow, program) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING"
            await sql.execute(keep, program.version, program.flow.name, program.encoded)
        # This locks the session's row, which puts two senders in an order.
        key, count, handled = await sql.fetchrow(
            """INSERT INTO perdure.sessions (key, queue, owner, id, flow) VALUES ($1, $2, $3, $4, $5)
            ON CONFLICT (queue, owner, id) DO UPDATE SET key = sessions.key RETURNING key, sent, handled""",
            *(token_hex(16), *name, sent.flow),
        )
        if known := await sql.fetchrow(
            "SELECT * FROM perdure.messages WHERE (session, id) = ($1, $2)", key, message_id
        ):
            return MessageRow.from_row(known)
        if count - handled >= MAX_UNANSWERED:
            message = f"Session '{name[2]}' has {MAX_UNANSWERED} messages unanswered. Wait for them, or start a worker."
            raise PerdureError("session_full", message)
        insert = """INSERT INTO perdure.messages (session, number, id, sent, outcome, status)
            VALUES ($1, $2, $3, $4, $5, $6) RETURNING *"""
        if not count:
            for count, (asked, told) in enumerate(seed, 1):
                await sql.fetchrow(insert, key, count, token_hex(8), asked.encode(), told.encode(), "answered")
            handled = count
        row = await sql.fetchrow(insert, key, count + 1, message_id, sent.encode(), Told().encode(), "queued")
        await sql.execute(
            """WITH counted AS (UPDATE perdure.sessions SET sent = $2, handled = $3, flow = $4, updated_at = now()
            WHERE key = $1) SELECT pg_notify('perdure', $5)""",
            *(key, count + 1, handled, sent.flow, topic(name[0])),
        )
        return MessageRow.from_row(row)


async def messages(database: Database, key: str, first: int, last: int) -> list[MessageRow]:
    query = "SELECT * FROM perdure.messages WHERE session = $1 AND number BETWEEN $2 AND $3 ORDER BY number"
    return [MessageRow.from_row(row) for row in await database.fetch(query, key, max(first, 1), last)]


async def unsettled(database: Database, key: str) -> list[tuple[MessageRow, bool]]:
    """Messages whose run may yet go on, the newest first, each with whether it has since."""
    query = """SELECT *, (SELECT seq <> seen FROM perdure.runs WHERE runs.id = run) AS moved FROM perdure.messages
        WHERE session = $1 AND status IN ('asking', 'waiting', 'failed') ORDER BY number DESC LIMIT $2"""
    return [(MessageRow.from_row(row), bool(row["moved"])) for row in await database.fetch(query, key, UNSETTLED)]


async def change(database: Database, *changed: MessageRow, recap: tuple[str | None] | None = None) -> bool:
    """Save messages of one session, all or none. False if someone else changed one since it was read.

    `recap` asks for a summary, by that model, of all that has been handled.
    """
    key = changed[0].session
    async with database.transaction() as sql:
        await sql.execute("SELECT FROM perdure.sessions WHERE key = $1 FOR NO KEY UPDATE", key)
        current = "SELECT revision FROM perdure.messages WHERE (session, number) = ($1, $2)"
        for one in changed:
            if await sql.fetchval(current, key, one.number) != one.revision:
                return False
        for one in changed:
            await sql.execute(
                """UPDATE perdure.messages SET (outcome, status, run, seen, revision) = ($3, $4, $5, $6, revision + 1)
                WHERE (session, number) = ($1, $2)""",
                *(key, one.number, one.told.encode(), one.status, one.run, one.seen),
            )
            if one.status not in UNDER_WAY:
                await sql.execute(
                    "UPDATE perdure.sessions SET handled = $2 WHERE key = $1 AND handled < $2", key, one.number
                )
        if recap is not None:
            await sql.execute(_WANT_RECAP, key, *recap)
        await sql.execute("SELECT pg_notify('perdure', $1)", key)
    return True


async def want_recap(database: Database, key: str, model: str | None) -> None:
    await database.fetch(_WANT_RECAP, key, model)


async def save_recap(database: Database, session: SessionRow, recap: Recap, summarized: int) -> None:
    query = """UPDATE perdure.sessions SET (summary, summarized, recapped_at) = ($2, $3, $4)
        WHERE key = $1 AND recapped_at < $4"""
    await database.fetch(query, session.key, recap.encode(), summarized, session.recap_at)


async def claim(database: Database, queue: str, holder: str, held: list[str], limit: int, seconds: float) -> list[str]:
    """Sessions with work that no live worker attends to."""
    query = f"""UPDATE perdure.sessions SET holder = $2, held_until = now() + make_interval(secs => $5) WHERE key IN (
        SELECT key FROM perdure.sessions WHERE queue = $1 AND {_BUSY} AND (holder = $2 OR held_until < now())
            AND key <> ALL($3) ORDER BY updated_at LIMIT $4 FOR NO KEY UPDATE SKIP LOCKED
    ) RETURNING key"""
    return [row["key"] for row in await database.fetch(query, queue, holder, held, limit, seconds)]


async def hold(database: Database, holder: str, keys: list[str], seconds: float) -> None:
    """Renew a claim, or with no seconds give it up."""
    query = """UPDATE perdure.sessions SET held_until = now() + make_interval(secs => $3) WHERE key IN (
        SELECT key FROM perdure.sessions WHERE key = ANY($2) AND holder = $1 ORDER BY key FOR NO KEY UPDATE)"""
    await database.fetch(query, holder, keys, seconds)
