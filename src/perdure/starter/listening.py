"""Follows one message, and gives what its user is told as it comes."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress

from perdure.errors import PerdureError
from perdure.flows.chatting import speaking_steps
from perdure.starter import turns, watching
from perdure.starter.connection import Connection
from perdure.starter.messages import ChatUpdate, Message
from perdure.store import runs, sessions
from perdure.store.sessions import UNDER_WAY, MessageRow, SessionRow


async def read(connection: Connection, session: SessionRow, number: int) -> MessageRow:
    if not (found := await sessions.messages(connection.database, session.key, number, number)):
        raise PerdureError("unknown_session", f"Session '{session.id}' has been erased.")
    return found[0]


async def listen(
    connection: Connection, session: SessionRow, number: int, *, to_end: bool, live: bool
) -> AsyncIterator[ChatUpdate]:
    """The stored message is the truth. If `live`, its run's feed gives the same sooner."""
    connection, told = connection.patient(), list[ChatUpdate]()
    feed: _Feed | None = None
    with connection.changes.watching(session.key) as changed:
        try:
            while True:
                # Taken before the message is read, so none of it can belong to the turn after.
                news = feed.take() if feed else []
                row = await read(connection, session, number)
                if feed and (row.status, row.run) != ("running", feed.run):
                    await feed.stop()
                    feed, news = None, []
                message = Message.of(session, row)
                stored = [ChatUpdate(kind=said.kind, text=said.text) for said in message.said]
                for update in [*_untold(stored, told), *news]:
                    told += [update] * (update.kind != "text")
                    yield update
                if row.status not in UNDER_WAY and not (to_end and row.status == "waiting"):
                    yield ChatUpdate(kind="done", message=message)
                    return
                if live and feed is None and row.status == "running":
                    feed = _Feed(connection, row, changed)
                await connection.changes.wait(changed)
                if row.status == "waiting":
                    await turns.refresh(connection, session.key)
        finally:
            if feed:
                await feed.stop()


def _untold(stored: list[ChatUpdate], told: list[ChatUpdate]) -> list[ChatUpdate]:
    """By content, since after a crash a run's parallel steps may end in another order than the feed showed."""
    rest = list(stored)
    for update in told:
        with suppress(ValueError):
            rest.remove(update)
    return rest


class _Feed:
    def __init__(self, connection: Connection, message: MessageRow, changed: asyncio.Event) -> None:
        self.run = message.run or ""
        self._news: list[ChatUpdate] = []
        self._task = asyncio.create_task(self._follow(connection, message.told.after, changed))

    def take(self) -> list[ChatUpdate]:
        news, self._news = self._news, []
        return news

    async def stop(self) -> None:
        self._task.cancel()
        await asyncio.wait([self._task])

    async def _follow(self, connection: Connection, after: int, changed: asyncio.Event) -> None:
        with suppress(PerdureError):
            program = await runs.program(connection.database, (await connection.row(self.run)).version)
            speaking = speaking_steps(program.flow)
            async for update in watching.watch(connection, self.run, after=after or None, to_end=True):
                if update.kind == "text" and update.step in speaking:
                    self._news.append(ChatUpdate(kind="text", text=update.text or "", offset=update.offset or 0))
                elif update.kind == "step_finished" and update.facts["type"] == "say" and update.facts["result"]:
                    self._news.append(ChatUpdate(kind="say", text=update.facts["result"]))
                else:
                    continue
                changed.set()
