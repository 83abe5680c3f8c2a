"""`client.sessions`: sending messages, and reading what came of them."""

import asyncio
import builtins
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from typing import Any

from perdure.core.plain import encode
from perdure.errors import InvalidError, PerdureError
from perdure.flows.chatting import MESSAGE, check_can_chat
from perdure.flows.inputs import check_inputs
from perdure.starter import choosing, listening, starting, turns
from perdure.starter.arguments import explaining_arguments
from perdure.starter.connection import Connection
from perdure.starter.messages import ChatUpdate, Message, Session
from perdure.store import changes, sessions
from perdure.store.runs import RunRow
from perdure.store.sessions import Sent, SessionRow, Told

MESSAGE_BYTES = 64 * 1024
INPUT_BYTES = 2**20
SEED_TURNS = 200
PAGE = 1000


def _seed(flow: str, history: Sequence[Mapping[str, str]]) -> list[tuple[Sent, Told]]:
    seed: list[tuple[Sent, Told]] = []
    for at, entry in enumerate(history):
        role, text = entry.get("role"), entry.get("content")
        if role not in ("user", "assistant") or not isinstance(text, str):
            raise InvalidError("invalid_input", f"history[{at}] needs a 'role', user or assistant, and a 'content'.")
        _check_size(f"history[{at}]", text, MESSAGE_BYTES)
        if role == "user" or not seed:
            seed.append((Sent(text=text if role == "user" else "", flow=flow), Told()))
        if role == "assistant":
            seed[-1][1].said.append({"kind": "reply", "text": text})
    return seed[-SEED_TURNS:]


def _check_size(what: str, data: Any, limit: int) -> None:
    if len(encode(data)) > limit:
        raise InvalidError("too_large", f"{what} can hold at most {limit // 1024:,} KiB.")


def _check_limit(limit: int) -> None:
    if not 1 <= limit <= PAGE:
        raise InvalidError("invalid_input", f"The limit must be from 1 to {PAGE:,}.")


@explaining_arguments
class Sessions:
    """A session is named by its user and its id together."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._database = connection.database

    async def send(
        self,
        flow: choosing.FlowSource,
        message: str,
        *,
        session: str | None = None,
        user: str | None = None,
        id: str | None = None,
        inputs: Mapping[str, Any] | None = None,
        history: Sequence[Mapping[str, str]] = (),
        by: str | None = None,
        run: str | None = None,
    ) -> Message:
        """Store the message, and return at once. The same `id` counts once. `history` seeds a session that is new."""
        for what, name in {"session": session, "user": user, "message id": id, "name": by, "run id": run}.items():
            starting.check_name(what, name)
        program, named = await choosing.current(self._connection, flow), choosing.is_name(flow)
        check_can_chat(program.flow)
        if not isinstance(message, str):
            raise InvalidError("invalid_input", "A message must be text.")
        checked = check_inputs(program.flow, {**(inputs or {}), MESSAGE: message})
        # Defaults are left to the version that takes the message.
        others = {name: value for name, value in checked.items() if name in (inputs or {}) and name != MESSAGE}
        _check_size("A message", message, MESSAGE_BYTES)
        _check_size("The inputs of a message", others, INPUT_BYTES)
        sent = Sent(text=message, flow=program.flow.name, inputs=others, by=by or user or starting.whoami(), run=run)
        sent.name, sent.version = (str(flow), None) if named else (None, program.version)
        session = session or secrets.token_hex(8)
        row = await sessions.append(
            *(self._database, (self._connection.queue, user or "", session), id or secrets.token_hex(8), sent),
            program=None if named else program,
            seed=_seed(sent.flow, history),
        )
        if (row.sent.text, row.sent.flow, row.sent.inputs) != (sent.text, sent.flow, sent.inputs):
            raise PerdureError("id_taken", f"Session '{session}' has another message '{id}'. Choose another id.")
        return Message.of(await self._find(session, user), row)

    async def watch(self, message: Message, *, to_end: bool = False) -> AsyncIterator[ChatUpdate]:
        """All that the user is told in answer, as it comes. `to_end` goes on while its run waits for staff."""
        session = await self._find(message.session, message.user)
        async for update in listening.listen(self._connection, session, message.number, to_end=to_end, live=True):
            yield update

    async def wait(self, message: Message, *, to_end: bool = False, timeout: float | None = None) -> Message:
        """Until it has had its turn. Raises TimeoutError."""
        session = await self._find(message.session, message.user)
        async with asyncio.timeout(timeout):
            async for update in listening.listen(self._connection, session, message.number, to_end=to_end, live=False):
                message = update.message or message
        return message

    async def start(
        self,
        flow: choosing.FlowSource,
        inputs: Mapping[str, Any],
        *,
        id: str | None = None,
        serve: Callable[[], Awaitable[Any]] | None = None,
        **about: Any,
    ) -> RunRow:
        """Send `inputs.message`, and give the run that takes it: a new one, or the one whose question it answers.

        `serve` starts a worker, if it takes one to tell which.
        """
        check_inputs((await choosing.current(self._connection, flow)).flow, inputs)
        message = await self.send(flow, inputs.get(MESSAGE, ""), inputs=inputs, id=id, run=id, **about)
        session, connection = await self._find(message.session, message.user), self._connection
        with connection.changes.watching(session.key) as changed:
            while True:
                served = await changes.count_workers(self._database, connection.queue) > 0
                stuck = not served and not await turns.advance(connection, session.key, served=False)
                row = await listening.read(connection, session, message.number)
                if stuck and serve and (row.run is None or row.status == "starting" or row.told.answers):
                    await serve()
                    serve, stuck = None, False
                if row.run is None and row.told.error:
                    raise PerdureError(row.told.error.code, row.told.error.message)
                # An answer may still turn out to be a change of subject.
                unsure = row.status == "running" and row.told.answers and not stuck
                if row.run is not None and row.status != "starting" and not unsure:
                    return await connection.row(row.run)
                if stuck:
                    behind = f"Message {row.number} is stored in session '{session.id}', behind one that is unanswered"
                    raise PerdureError(
                        "queued", f"{behind}. It gets its run once a worker is up; do not send it again."
                    )
                if served:
                    await connection.changes.wait(changed)

    async def get(self, session: str, *, user: str | None = None) -> Session:
        return Session.of(await self._find(session, user))

    async def message(self, session: str, number: int, *, user: str | None = None) -> Message:
        found = await self._find(session, user)
        if not 1 <= number <= found.sent:
            raise PerdureError("unknown_message", f"Session '{session}' has no message {number}.")
        await turns.refresh(self._connection, found.key)
        return Message.of(found, await listening.read(self._connection, found, number))

    async def messages(
        self, session: str, *, user: str | None = None, limit: int = 50, before: int | None = None
    ) -> builtins.list[Message]:
        """The latest, or the latest before that number; the oldest of them first."""
        _check_limit(limit)
        found = await self._find(session, user)
        await turns.refresh(self._connection, found.key)
        last = found.sent if before is None else max(min(before - 1, found.sent), 0)
        rows = await sessions.messages(self._database, found.key, last - limit + 1, last)
        return [Message.of(found, row) for row in rows]

    async def list(
        self,
        *,
        user: str | None = None,
        everyone: bool = False,
        flow: str | None = None,
        limit: int = 50,
        before: Session | None = None,
    ) -> builtins.list[Session]:
        """The last used first. `before` is the last session of the page before."""
        _check_limit(limit)
        starting.check_name("user", user)
        starting.check_name("flow", flow)
        owner, cursor = None if everyone else user or "", None if before is None else (before.updated_at, before.id)
        rows = await sessions.page(self._database, self._connection.queue, owner, flow, limit, cursor)
        return [Session.of(row) for row in rows]

    async def _find(self, session: str, user: str | None) -> SessionRow:
        starting.check_name("session", session)
        starting.check_name("user", user)
        if (found := await sessions.find(self._database, self._connection.queue, user, session)) is None:
            whose = f" of user '{user}'" if user else " without a user"
            raise PerdureError("unknown_session", f"There is no session '{session}'{whose}.")
        return found
