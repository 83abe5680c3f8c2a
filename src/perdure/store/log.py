"""The event log of each run, and the open requests that are projected from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from perdure.core.plain import decode, encode
from perdure.core.requests import Request
from perdure.core.run import Event
from perdure.store.database import Database
from perdure.wire import Batch

_PROJECTED = {"request_opened": "state", "request_changed": "state", "remember": "data"}


_APPEND = "SELECT perdure.append_log($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)"
_APPEND_AT_END = f"""{_APPEND}
FROM (SELECT FROM perdure.runs WHERE id = $1 AND seq = $6::bigint - 1 FOR UPDATE) AS unchanged"""


async def append(database: Database, batch: Batch, *, durable: bool, only_at_end: bool = False) -> list[Event]:
    """Gives those of the events that the log did not have yet. `only_at_end` drops a batch that would replace any."""
    events, summary = batch.events, batch.summary
    first = summary["carried"]["seq"] - len(events) + 1
    # Most batches change no other table, and each entry of an array takes time to send.
    told = events if any(event["kind"].startswith(("request_", "remember")) for event in events) else []
    had = await database.value(
        _APPEND_AT_END if only_at_end else _APPEND,
        *(batch.run, batch.lineage, batch.fence, summary.get("status", "running"), encode(summary), first),
        [event["kind"] for event in events],
        [encode({name: fact for name, fact in event.items() if name not in ("seq", "kind")}) for event in events],
        [event["request"] if event["kind"].startswith("request_") else None for event in told],
        [event.get("outcome") for event in told],
        [encode(event.get(_PROJECTED[event["kind"]])) if event["kind"] in _PROJECTED else None for event in told],
        [event.get("key") for event in told],
        durable,
    )
    return [] if had is None else [event for event in events if event["seq"] > had]


async def read(
    database: Database, run: str, after: int = 0, limit: int | None = None, kinds: Sequence[str] | None = None
) -> list[Event]:
    rows = await database.fetch(
        """SELECT seq, kind, data FROM perdure.events
        WHERE run = $1 AND seq > $2 AND ($4::text[] IS NULL OR kind = ANY($4)) ORDER BY seq LIMIT $3""",
        *(run, after, limit, kinds),
    )
    return [{"seq": row["seq"], "kind": row["kind"], **decode(row["data"])} for row in rows]


@dataclass(frozen=True)
class RequestRow:
    run: str
    flow: str
    lineage: str
    request: Request
    context: dict[str, Any]
    outcome: str | None
    position: tuple[datetime, str, int]
    """Its place in the inbox."""


_REQUESTS = """
SELECT run, flow, lineage, state, outcome, opened_at, opened_seq,
    (SELECT data FROM perdure.events WHERE events.run = requests.run AND events.seq = opened_seq) AS opening
FROM perdure.requests JOIN perdure.runs ON runs.id = run WHERE {} ORDER BY opened_at, run, opened_seq LIMIT $1
"""


async def _requests(database: Database, where: str, limit: int | None, *args: Any) -> list[RequestRow]:
    return [
        RequestRow(
            *(row["run"], row["flow"], row["lineage"]),
            Request.model_validate_json(row["state"]),
            decode(row["opening"]).get("context", {}),
            row["outcome"],
            (row["opened_at"], row["run"], row["opened_seq"]),
        )
        for row in await database.fetch(_REQUESTS.format(where), limit, *args)
    ]


async def open_requests(database: Database, runs: Sequence[str]) -> list[RequestRow]:
    return await _requests(database, "run = ANY($2) AND closed_seq IS NULL", None, runs)


async def find_request(database: Database, run: str, request: str) -> RequestRow | None:
    """Open or closed."""
    if "\0" in request:
        return None
    return next(reversed(await _requests(database, "run = $2 AND requests.id = $3", None, run, request)), None)


async def inbox(
    database: Database, queue: str, limit: int, after: tuple[datetime, str, int] | None
) -> list[RequestRow]:
    """The oldest first."""
    where = "requests.queue = $2 AND closed_seq IS NULL"
    if after is None:
        return await _requests(database, where, limit, queue)
    return await _requests(database, f"{where} AND (opened_at, run, opened_seq) > ($3, $4, $5)", limit, queue, *after)


async def record_act(database: Database, run: str, facts: dict[str, Any]) -> None:
    """Note what a person did that no workflow saw: a retry, or something sent to a run that could not take it."""
    query = "INSERT INTO perdure.turned_away (run, data) SELECT id, $2 FROM perdure.runs WHERE id = $1 FOR KEY SHARE"
    await database.fetch(query, run, encode(facts))


async def turned_away(database: Database, run: str) -> list[Event]:
    rows = await database.fetch("SELECT at, data FROM perdure.turned_away WHERE run = $1 ORDER BY at", run)
    return [{"kind": "decision", "at": row["at"].timestamp(), **decode(row["data"])} for row in rows]
