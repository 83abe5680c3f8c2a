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
_ENDS = ("step_finished", "step_failed", "step_stopped")
_VALUES = ("result", "value", "outputs", "shown")


class Update(BaseModel):
    """An event of the run's log, which has a `seq`; or, with none, `text` that a model streams or a `retry`.

    Text belongs to one `attempt` of one `call`. When the attempt changes, the text so far is void.
    `offset` is where the piece belongs, so `so_far[:offset] + text` is right after a retry and after a reconnect.
    """

    kind: str
    seq: int | None = None
    at: datetime | None = None
    step: str | None = None
    call: str | None = None
    attempt: int | None = None
    text: str | None = None
    offset: int | None = None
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
    """Makes each call's text come out once and whole, however its pieces and the log's events are ordered."""

    def __init__(self) -> None:
        self._begun = {""}
        self._early: dict[str, list[Update]] = {}
        self._written: dict[str, dict[str, tuple[int, str]]] = {}
        """By step and call: the latest attempt, and its text so far."""
        self._last_call: dict[str, str] = {}
        self._over: set[str] = set()

    def skip(self, event: Event) -> None:
        """An event that the reader had before it reconnected."""
        if event["kind"] == "step_started":
            self._begun.add(event["step"])
        elif event["kind"] in _ENDS:
            self._over.add(event["step"])
        elif event["kind"] == "call":
            self._over.add(event["call"])
            if event["type"] == "model":
                self._last_call[event["step"]] = event["call"]

    def note(self, update: Update) -> Iterator[Update]:
        step, call, attempt = update.step or "", update.call or "", update.attempt or 0
        if step not in self._begun:
            # It waits for the start of its step, which may be further down the log.
            self._early.setdefault(step, []).append(update)
        elif update.kind != "text":
            yield update
        elif step not in self._over and call not in self._over:
            written = self._written.setdefault(step, {})
            latest, so_far = written.get(call, (0, ""))
            if attempt >= latest:
                so_far = so_far if attempt == latest else ""
                written[call], update.offset = (attempt, so_far + (update.text or "")), len(so_far)
                yield update

    def event(self, update: Update) -> Iterator[Update]:
        step = update.step or ""
        if update.kind == "call" and update.facts["type"] == "model":
            self._last_call[step] = update.call or ""
        elif update.kind in _ENDS and update.facts["type"] in ("llm", "agent"):
            yield from self._rest(step, None if update.facts.get("substituted") else update.facts.get("result"))
        yield update
        if update.kind == "step_started":
            self._begun.add(step)
            for early in self._early.pop(step, []):
                yield from self.note(early)

    def _rest(self, step: str, answer: Any) -> Iterator[Update]:
        """What is missing of the answer of a step that has just ended."""
        self._over.add(step)
        call = self._last_call.pop(step, step)
        attempt, so_far = self._written.pop(step, {}).get(call, (1, ""))
        if isinstance(answer, str) and answer not in (so_far, so_far.strip()):
            if not answer.startswith(so_far):
                attempt, so_far = attempt + 1, ""
            yield Update(
                kind="text", step=step, call=call, attempt=attempt, text=answer[len(so_far) :], offset=len(so_far)
            )


async def watch(connection: Connection, run: str, *, after: int | None, to_end: bool) -> AsyncIterator[Update]:
    texts, cursor = _Texts(), 0
    if after:
        first = (await connection.row(run)).origin.first_seq
        for start in range(first, after, PAGE):
            if not (seen := await log.read(connection.database, run, start, min(PAGE, after - start))):
                break
            for event in seen:
                texts.skip(event)
    async for row in follow(connection, run, to_end=to_end):
        for number, note in await progress.after(connection.database.patient(), run, cursor):
            cursor = number
            for update in texts.note(await as_update(connection, row, note)):
                yield update
        async for logged in updates(connection.patient(), row, after):
            after = logged.seq
            for update in texts.event(logged):
                yield update
