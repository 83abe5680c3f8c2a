"""A run's events and streamed text as one feed."""

from collections.abc import AsyncIterator, Iterator
from datetime import datetime
from typing import Any

from pydantic import BaseModel

from perdure.core.run import Event
from perdure.core.usage import Usage as Spent
from perdure.starter.connection import Connection
from perdure.starter.following import follow
from perdure.starter.views import Usage, moment
from perdure.store import log, progress
from perdure.store.runs import RunRow

PAGE = 1000
_INTERNAL = ("remember", "execution")
_VALUES = ("result", "value", "outputs", "shown")


class Update(BaseModel):
    """An event of the run's log, which has a `seq`; or, with none, `text` that a model streams or a `retry`.

    Text belongs to one `attempt` of one `call`. When the attempt changes, the text so far is void.
    """

    kind: str
    seq: int | None = None
    at: datetime | None = None
    step: str | None = None
    call: str | None = None
    attempt: int | None = None
    text: str | None = None
    usage: Usage | None = None
    facts: dict[str, Any] = {}


async def as_update(connection: Connection, row: RunRow, event: Event) -> Update:
    facts, resolver = dict(event), connection.resolver(row.origin.lineage)
    own = {name: facts.pop(name, None) for name in ("kind", "seq", "step", "call", "attempt", "text")}
    for name in _VALUES:
        if name in facts:
            facts[name] = await resolver.resolve(facts[name])
    usage = Usage.of(Spent(**facts.pop("usage"))) if "usage" in facts else None
    return Update(**own, at=moment(facts.pop("at", None)), usage=usage, facts=facts)


async def updates(connection: Connection, row: RunRow, after: int | None) -> AsyncIterator[Update]:
    """What the log holds now. With no `after`, that of the current try."""
    after = row.origin.first_seq if after is None else after
    while events := await log.read(connection.database, row.id, after, PAGE):
        after = events[-1]["seq"]
        for event in events:
            if event["kind"] not in _INTERNAL:
                yield await as_update(connection, row, event)
        if len(events) < PAGE:
            return


class _Texts:
    """Makes each call's text come out once and whole, however its pieces and its step's end are ordered."""

    def __init__(self) -> None:
        self._latest: dict[str, tuple[str, int, str]] = {}
        self._attempts: dict[str, int] = {}
        self._over: set[str] = set()

    def admit(self, update: Update) -> bool:
        step, call, attempt = update.step or "", update.call or "", update.attempt or 0
        if update.kind != "text":
            return True
        if step in self._over or attempt < self._attempts.get(call, 0):
            return False
        known = self._latest.get(step)
        so_far = known[2] if known and known[:2] == (call, attempt) else ""
        self._latest[step], self._attempts[call] = (call, attempt, so_far + (update.text or "")), attempt
        return True

    def rest(self, update: Update) -> Iterator[Update]:
        """What is missing of the answer of a step that has just ended."""
        step, answer = update.step or "", update.facts.get("result")
        if update.kind not in ("step_finished", "step_failed", "step_stopped") or update.facts["type"] not in (
            "llm",
            "agent",
        ):
            return
        self._over.add(step)
        call, attempt, so_far = self._latest.pop(step, (step, 1, ""))
        if isinstance(answer, str) and not update.facts.get("substituted") and answer != so_far.strip():
            if not answer.startswith(so_far):
                attempt, so_far = attempt + 1, ""
            if answer != so_far:
                yield Update(kind="text", step=step, call=call, attempt=attempt, text=answer[len(so_far) :])


async def watch(connection: Connection, run: str, *, after: int | None, to_end: bool) -> AsyncIterator[Update]:
    texts, cursor, waiting = _Texts(), 0, dict[str, list[Update]]()
    begun: set[str] | None = None if after else {""}
    async for row in follow(connection, run, to_end=to_end):
        for number, note in await progress.after(connection.database.patient(), run, cursor):
            cursor, update = number, await as_update(connection, row, note)
            if begun is not None and update.step not in begun:
                # A note waits for the start of its step, which may be further down the log.
                waiting.setdefault(update.step or "", []).append(update)
            elif texts.admit(update):
                yield update
        async for update in updates(connection.patient(), row, after):
            after = update.seq
            for missing in texts.rest(update):
                yield missing
            yield update
            if update.kind == "step_started" and begun is not None:
                begun.add(update.step or "")
                for early in filter(texts.admit, waiting.pop(update.step or "", [])):
                    yield early
