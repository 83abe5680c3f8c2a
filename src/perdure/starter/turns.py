"""Moves a session on, one change at a time. Anyone may try any change, and again after a crash: it counts once."""

import asyncio
import time
from dataclasses import replace

from perdure import wire
from perdure.core.effects import Failure
from perdure.core.plain import as_text, encode
from perdure.core.requests import SAID
from perdure.core.run import Event, failure_of
from perdure.core.values import fingerprint
from perdure.flows.chatting import MESSAGE, REPLY
from perdure.nodes.hearing import DROPPED
from perdure.starter import choosing, deciding, recaps, starting
from perdure.starter.connection import Connection
from perdure.starter.erasing import drop_if_erased
from perdure.starter.following import OUTAGES, follow, is_still
from perdure.store import log, pruning, runs, sessions
from perdure.store.changes import RECHECK_SECONDS
from perdure.store.runs import RunRow
from perdure.store.sessions import MessageRow, SessionRow, Stage, Told

PATIENCE_SECONDS = 60
"""A run that only sleeps, and for longer than this, does not hold up the next message."""


async def advance(connection: Connection, key: str, *, served: bool = True) -> bool:
    """False when there is nothing to do; or, unless `served`, nothing that can be done without a worker."""
    if (session := await sessions.get(connection.database, key)) is None:
        return False
    if session.recapped_at < session.recap_at:
        if served:
            await recaps.summarize(connection, session)
        return served
    found = await sessions.messages(connection.database, key, session.handled + 1, session.handled + 1)
    if not found:
        return False
    turn = _Turn(connection, session, found[0], served)
    try:
        return await turn.advance()
    except Exception as error:
        # Anything but an outage would happen again, and hold up the session for good.
        if (failure := failure_of(error)).code in OUTAGES:
            raise
        return await turn.fail(failure)


async def refresh(connection: Connection, key: str) -> list[MessageRow]:
    """Bring up to date the messages whose runs went on after their turn, and give those that were unsettled."""
    found = await sessions.unsettled(connection.database, key)
    for message, moved in found:
        if moved and (row := await runs.get(connection.database, message.run or "")):
            await sessions.change(connection.database, await _read(connection, message, row))
    if any(moved for _, moved in found):
        found = await sessions.unsettled(connection.database, key)
    return [message for message, _ in found]


async def _read(connection: Connection, message: MessageRow, row: RunRow) -> MessageRow:
    """The message with all that its run has told the user since it came."""
    database, resolver = connection.database, connection.resolver(row.origin.lineage)
    ends = await log.read(database, row.id, max(message.told.after, row.origin.first_seq), kinds=["step_finished"])
    texts = [("say", await resolver.resolve(end["result"])) for end in ends if end["type"] == "say"]
    requests = (
        [found.request for found in await log.open_requests(database, [row.id])] if row.status in runs.OPEN else []
    )
    question = next((request for request in requests if request.is_question), None)
    status: Stage = "asking" if question else "waiting" if row.status in runs.OPEN else "answered"
    error = row.summary.error
    if question:
        texts.append(("question", question.title))
    elif row.status in ("failed", "cancelled"):
        status, error = "failed", error or Failure(code="cancelled", message="The run was cancelled.")
    elif row.summary.outputs is not None:
        texts.append(("reply", (await resolver.resolve(row.summary.outputs)).get(REPLY)))
    said = [{"kind": kind, "text": as_text(text)} for kind, text in texts if text not in (None, "")]
    told = message.told.model_copy(update={"said": said, "question": question and question.id, "error": error})
    return replace(message, told=told, status=status, seen=row.seq)


class _Turn:
    def __init__(self, connection: Connection, session: SessionRow, message: MessageRow, served: bool) -> None:
        self._connection, self._database = connection, connection.database
        self._session, self._message, self._served = session, message, served
        self._mark = fingerprint([session.key, message.number])[:16]

    async def advance(self) -> bool:
        if self._message.status == "queued":
            return await self._route()
        if self._message.status == "starting":
            return await self._start()
        return await self._attend()

    async def fail(self, error: Failure) -> bool:
        message = self._message
        told = message.told.model_copy(update={"error": error})
        started = message.status == "running"
        await pruning.release_unstarted(self._database, self._mark)
        await sessions.change(
            self._database, replace(message, status="failed", told=told, run=message.run if started else None)
        )
        return True

    async def _route(self) -> bool:
        unsettled = await refresh(self._connection, self._session.key)
        asking = next((one for one in unsettled if one.status == "asking"), None)
        if asking is None:
            return await self._give_own_run([])
        told = Told(answers=asking.told.question, after=asking.seen)
        answer = replace(self._message, status="running", run=asking.run, told=told)
        await sessions.change(self._database, replace(asking, status="answered"), answer)
        return True

    async def _give_own_run(self, earlier: list[dict[str, str]]) -> bool:
        sent = self._message.sent
        run = sent.run or f"{'-'.join(sent.flow.split())[:40]}-{self._mark}"
        await sessions.change(
            self._database, replace(self._message, status="starting", run=run, told=Told(earlier=earlier))
        )
        return True

    async def _start(self) -> bool:
        connection, session, message, sent = self._connection, self._session, self._message, self._message.sent
        row = await runs.get(self._database, message.run or "")
        if row is None or row.origin.lineage != self._mark:
            flow = sent.name or await runs.program(self._database, sent.version or "")
            chosen = await choosing.choose(connection, flow, key=session.id)
            if recap := recaps.due(session, session.handled, chosen.program):
                await sessions.want_recap(self._database, session.key, *recap)
                return True
            history = await recaps.history_for(connection, session, message.number, chosen.program)
            row = await starting.record(
                *(connection, chosen, {**sent.inputs, MESSAGE: sent.text}),
                run=message.run,
                lineage=self._mark,
                session=session.id,
                user=session.user,
                starters=[sent.by],
                history=await connection.resolver(self._mark).settle(history),
            )
        await starting.launch(connection, row)
        if not await sessions.change(self._database, replace(message, status="running")):
            await drop_if_erased(connection, session, row.id)
        return True

    async def _attend(self) -> bool:
        message = self._message
        row = await self._connection.row(message.run or "")
        if message.told.answers and not await self._hearing():
            await self._say(row, message.told.answers, self._mark, message.sent.text)
        if (rested := await self._rest(row)) is None:
            return False
        read = await _read(self._connection, message, rested)
        if message.told.answers:
            events = await self._hearing()
            if not events and rested.status in runs.OPEN:
                return self._served
            counted = any(event["kind"] == "decision" and "refused" not in event for event in events)
            if not counted or any(event["kind"] == DROPPED for event in events):
                return await self._move_on(rested, read)
        program = await runs.program(self._database, rested.version)
        await sessions.change(self._database, read, recap=recaps.due(self._session, message.number, program))
        return True

    async def _move_on(self, row: RunRow, read: MessageRow) -> bool:
        """The message is no answer. Its run's other questions go unanswered too, and it gets a run of its own."""
        if read.told.question is not None:
            await self._say(row, read.told.question, f"{self._mark}-{row.seq}", None)
            return self._served
        return await self._give_own_run(read.told.said)

    async def _hearing(self) -> list[Event]:
        """What the run made of this message, if it has had it."""
        message = self._message
        events = await log.read(self._database, message.run or "", message.told.after, kinds=["decision", DROPPED])
        return [event for event in events if event["kind"] == DROPPED or event.get("id") == self._mark]

    async def _say(self, row: RunRow, request: str, decision_id: str, text: str | None) -> None:
        body = {"request": request, "decision": SAID, "by": self._message.sent.by, "data": text, "id": decision_id}
        await deciding.signal(self._connection, row, wire.DECISION, encode(body))

    async def _rest(self, row: RunRow) -> RunRow | None:
        """The run once it has done what it can for now. None if that takes a worker, and none is up."""
        while True:
            async for row in follow(self._connection, row.id, to_end=False):  # noqa: B020
                asleep = row.summary.due is not None and row.summary.due > time.time() + PATIENCE_SECONDS
                # `follow` would stay with a run that sleeps, and with any that has no worker.
                early = asleep if row.status == "running" else not self._served
                if row.status not in runs.OPEN or (early and await self._stands_still(row)):
                    break
                if not self._served:
                    return None
            if not await self._has_yet_to_hear(row):
                return row
            if not self._served:
                return None
            await asyncio.sleep(RECHECK_SECONDS)

    async def _stands_still(self, row: RunRow) -> bool:
        return await is_still(self._connection, row) and (await self._connection.row(row.id)).seq == row.seq

    async def _has_yet_to_hear(self, row: RunRow) -> bool:
        """A pause or a spent budget can stop a run before it has read the message, which may need a run of its own."""
        if not self._message.told.answers or row.status not in runs.OPEN:
            return False
        requests = await log.open_requests(self._database, [row.id])
        return row.summary.paused or any(found.request.kind == "budget" for found in requests)
