"""The audit trail: who did what to a run, when, what they saw and what they changed."""

import csv
import io
from collections.abc import AsyncIterator, Iterable, Sequence
from datetime import datetime
from typing import Any

from pydantic import BaseModel

from perdure.core.plain import as_text
from perdure.core.requests import Request
from perdure.core.run import Event
from perdure.core.values import Value
from perdure.errors import InvalidError, PerdureError
from perdure.starter.connection import Connection
from perdure.starter.views import foreseen_effects, moment
from perdure.store import trail
from perdure.store.runs import RunRow

_ACTIONS = {
    "request_opened": "asked",
    "request_changed": None,
    "decision": "decision",
    "request_closed": "closed",
    "request_carried": "carried",
    "event": "event",
    "signal": "signal",
    "paused": "paused",
    "resumed": "resumed",
    "cancel_requested": "cancelled",
    "retry_requested": "retried",
    "moved": "moved",
    "step_undone": "undone",
    "run_ended": "ended",
}
_CHANGES = {"due": "reminded", "escalated": "escalated"}
_DETAILS = ("id", "name", "groups", "bound", "attempt", "error", "version")
# A spreadsheet runs a cell that begins with one of these, and some take the wide forms too.
_FORMULA = tuple("=+-@＝＋－＠")


class Entry(BaseModel):
    """`saw` is the request's data as it stood, and `data` what the person gave: an edit, an answer or an event's data.

    `refused` holds the code of an attempt that changed nothing. A `superseded` entry was written by a worker that died
    before Temporal accepted its work; the entries after it say what stands.
    """

    at: datetime
    run: str
    flow: str
    seq: int | None = None
    action: str
    by: str | None = None
    request: str | None = None
    node: str | None = None
    title: str | None = None
    outcome: str | None = None
    comment: str | None = None
    revision: int | None = None
    saw: Any = None
    data: Any = None
    refused: str | None = None
    reason: str | None = None
    superseded: bool = False
    details: dict[str, Any] = {}

    def gist(self) -> str:
        """The entry in a few words."""
        moved = self.action == "moved" and f"to {self.details['version']}"
        said = self.outcome or self.details.get("name") or self.title or moved
        changed = f"with {as_text(self.data)[:80]}" if self.action == "decision" and self.data is not None else None
        marks = (self.refused and f"REFUSED: {self.reason}", self.superseded and "(superseded)")
        return " ".join(part for part in (said, changed, self.comment and f'"{self.comment}"', *marks) if part)


async def audit_trail(
    connection: Connection, run: str | None = None, *, since: datetime | None = None, until: datetime | None = None
) -> list[Entry]:
    """The entries of one run or of the whole project, from `since` up to but not including `until`, oldest first."""
    if any(bound is not None and bound.tzinfo is None for bound in (since, until)):
        raise InvalidError("invalid_input", "Give 'since' and 'until' a time zone.")
    entries = []
    async for rows in _pages(connection, run, since, until):
        entries += [
            entry
            for entry in await entries_of(connection, rows)
            if (since is None or entry.at >= since) and (until is None or entry.at < until)
        ]
    return _by_time(entries)


def _by_time(entries: list[Entry]) -> list[Entry]:
    return sorted(entries, key=lambda entry: entry.at)


async def _pages(
    connection: Connection, run: str | None, since: datetime | None, until: datetime | None
) -> AsyncIterator[list[RunRow]]:
    if run is not None:
        yield [await connection.row(run)]
        return
    after = ""
    while rows := await trail.active_runs(connection.database, connection.queue, since, until, after):
        yield rows
        after = rows[-1].id


async def entries_of(connection: Connection, rows: Sequence[RunRow]) -> list[Entry]:
    events = await trail.read(connection.database, [row.id for row in rows], list(_ACTIONS))
    entries = []
    for row in rows:
        entries.append(await _started(connection, row))
        entries += [entry for event in events[row.id] if (entry := await _entry(connection, row, event))]
    return _by_time(entries)


async def _started(connection: Connection, row: RunRow) -> Entry:
    origin = row.origin
    details = {
        "version": row.version,
        "starters": origin.starters if len(origin.starters) > 1 else None,
        "user": origin.user,
        "forked_from": origin.forked_from,
        "scheduled_at": moment(origin.scheduled_at),
        "set": {step: await _data(connection, row, value) for step, value in origin.overrides.items()},
    }
    return Entry.model_validate(
        {"at": moment(origin.started_at), "run": row.id, "flow": row.flow, "action": "started"}
        | {"by": origin.starters[-1] if origin.starters else None, "data": await _data(connection, row, origin.inputs)}
        | {"details": {name: detail for name, detail in details.items() if detail}}
    )


async def _entry(connection: Connection, row: RunRow, event: Event) -> Entry | None:
    kind = event["kind"]
    # A vote changes its request too, and has its own entry.
    if (action := _ACTIONS[kind] or _CHANGES.get(event.get("event", ""))) is None:
        return None
    copied = ("seq", "superseded", "by", "request", "title", "comment", "revision", "refused", "reason")
    facts: dict[str, Any] = {
        **{name: event[name] for name in copied if name in event},
        "at": moment(event.get("received_at", event["at"])),
        "node": event.get("step"),
        "outcome": event.get("decision") or event.get("outcome") or event.get("status"),
        "details": {name: event[name] for name in _DETAILS if event.get(name) is not None},
    }
    if kind == "decision":
        facts |= {"saw": await _data(connection, row, event.get("shown")), "data": event.get("data")}
    elif kind == "event":
        facts["data"] = await _data(connection, row, event.get("data"))
    elif kind == "request_carried":
        verdict = event["verdict"]
        facts |= {"by": verdict["by"] or None, "outcome": verdict["decision"], "comment": verdict["comment"] or None}
        facts |= {"saw": await _data(connection, row, event.get("data")), "data": verdict["data"] or None}
        facts["details"] = {"votes": verdict["votes"]}
    elif "state" in event:
        request = Request.model_validate(event["state"])
        facts |= {"title": request.title, "details": request.audience()}
        if kind == "request_opened":
            facts["saw"] = saw = await _data(connection, row, request.shown())
            effects = await foreseen_effects(connection.resolver(row.origin.lineage), event.get("context", {}), saw)
            rules = {"kind": request.kind, "quorum": request.quorum, "barred": request.barred}
            facts["details"] |= {**rules, "effects": effects}
    return Entry.model_validate({"run": row.id, "flow": row.flow, "action": action, **facts})


async def _data(connection: Connection, row: RunRow, value: Value | None) -> Any:
    try:
        return value and await connection.resolver(row.origin.lineage).resolve(value)
    except PerdureError as error:
        if error.code != "missing_value":
            raise
        raise PerdureError("unknown_run", f"Run '{row.id}' was pruned while its trail was read. Try again.") from None


def as_csv(entries: Iterable[Entry]) -> bytes:
    """UTF-8 with a byte-order mark, without which Excel garbles other scripts. No cell can run as a formula."""
    text = io.StringIO()
    # Quoted throughout, so that a reader which splits on semicolons or tabs finds no cell inside a cell.
    writer = csv.writer(text, quoting=csv.QUOTE_ALL)
    writer.writerow(Entry.model_fields)
    writer.writerows([_cell(fact) for fact in entry.model_dump(mode="json").values()] for entry in entries)
    return text.getvalue().encode("utf-8-sig")


def _cell(fact: Any) -> str:
    text = "" if fact is None or fact == {} else as_text(fact).replace("\0", "\\u0000")
    first = next((char for char in text if char.isprintable() and not char.isspace()), "")
    return f"'{text}" if first.startswith(_FORMULA) else text
