"""Talking to flows, what they remember, and erasing a user."""

import secrets
from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Path, Query, Response
from pydantic import BaseModel, Field

from perdure.core.values import fingerprint
from perdure.server import catalog
from perdure.server.context import Body, Caller, Connected, Limit, Segment, needs
from perdure.server.routes.runs import Key, Wait
from perdure.server.streams import EVENT_STREAM, Events, Streaming
from perdure.starter.erasing import Erased
from perdure.starter.memory import Fact
from perdure.starter.messages import Message, Session

ROLE = "view"
router = APIRouter()

_USER = "The user whom the caller speaks for. The default is the caller. Empty means no user."
Number = Annotated[int, Path(ge=1, lt=2**31)]


def user_of(caller: Caller, user: Annotated[str | None, Query(description=_USER)] = None) -> str | None:
    return caller.name if user is None else user or None


def new_session(caller: str, key: str | None) -> str:
    """A request that is repeated under its key must find the session that it began."""
    return secrets.token_hex(8) if key is None else fingerprint([caller, key])[:16]


async def _place(
    user: Annotated[str | None, Depends(user_of)], scope: str = "user", session: str | None = None
) -> dict[str, Any]:
    return {"user": user, "scope": scope, "session": session}


User = Annotated[str | None, Depends(user_of)]
Place = Annotated[dict[str, Any], Depends(_place)]


class NewMessage(Body):
    flow: str
    message: str
    session: str | None = Field(None, description="The default is a new one.")
    user: str | None = Field(None, description=_USER)
    inputs: dict[str, Any] = Field({}, description="The flow's other inputs.")


class Remembered(Body):
    value: Any


class Erasure(Body):
    user: str
    dry_run: bool = False


class Forgotten(BaseModel):
    existed: bool


@router.post("/chat", status_code=201, dependencies=[needs("start")])
async def send_message(client: Connected, caller: Caller, body: NewMessage, key: Key = None, wait: Wait = 0) -> Message:
    flow, user = await catalog.known(client, body.flow), user_of(caller, body.user)
    session = new_session(caller.name, key) if body.session is None else body.session
    message = await client.sessions.send(
        flow, body.message, session=session, user=user, id=key, inputs=body.inputs, by=caller.name
    )
    if not wait:
        return message
    with suppress(TimeoutError):
        return await client.sessions.wait(message, timeout=wait)
    return await client.sessions.message(message.session, message.number, user=user)


@router.get("/sessions")
async def list_sessions(
    client: Connected,
    user: User,
    everyone: bool = False,
    flow: str | None = None,
    limit: Limit = 50,
    before: Annotated[str | None, Query(description="The last session of the page before.")] = None,
    before_user: Annotated[str | None, Query(description="With `everyone`: whose that session is.")] = None,
) -> list[Session]:
    """The last active first."""
    last = None if before is None else await client.sessions.get(before, user=before_user if everyone else user)
    return await client.sessions.list(user=user, everyone=everyone, flow=flow, limit=limit, before=last)


@router.get("/sessions/{session}/messages")
async def list_messages(
    client: Connected,
    session: Segment,
    user: User,
    limit: Limit = 50,
    before: Annotated[int | None, Query(ge=1, lt=2**31)] = None,
) -> list[Message]:
    """The latest, with the oldest of them first."""
    return await client.sessions.messages(session, user=user, limit=limit, before=before)


@router.get("/sessions/{session}/messages/{number}")
async def get_message(client: Connected, session: Segment, number: Number, user: User) -> Message:
    return await client.sessions.message(session, number, user=user)


@router.get("/sessions/{session}/messages/{number}/stream", response_class=Response, responses=EVENT_STREAM)
async def stream_answer(
    client: Connected,
    caller: Caller,
    streams: Streaming,
    session: Segment,
    number: Number,
    user: User,
    to_end: Annotated[bool, Query(description="Go on while the run waits for staff.")] = False,
) -> Response:
    """The answer from its start, as `text`, `say`, `question` and `reply`. The last, named `end`, is the message."""
    message = await client.sessions.message(session, number, user=user)

    async def events() -> Events:
        async for update in client.sessions.watch(message, to_end=to_end):
            if update.kind == "done" and update.message:
                yield {"event": "end", "data": update.message.model_dump_json()}
            else:
                yield {"data": update.model_dump_json(exclude_none=True)}

    return streams.respond(caller, events())


@router.get("/memory")
async def search_memory(client: Connected, place: Place, text: str = "", limit: Limit = 20) -> list[Fact]:
    """With no `text`, the newest."""
    return await client.memory.search(text, limit=limit, **place)


@router.get("/memory/{key}")
async def get_memory(client: Connected, key: Segment, place: Place) -> Remembered:
    return Remembered(value=await client.memory.get(key, **place))


@router.put("/memory/{key}", status_code=204, dependencies=[needs("edit")])
async def set_memory(client: Connected, key: Segment, place: Place, body: Remembered) -> None:
    await client.memory.set(key, body.value, **place)


@router.delete("/memory/{key}", dependencies=[needs("edit")])
async def delete_memory(client: Connected, key: Segment, place: Place) -> Forgotten:
    return Forgotten(existed=await client.memory.delete(key, **place))


@router.post("/erase", dependencies=[needs("admin")])
async def erase_user(client: Connected, body: Erasure) -> Erased:
    """Removes a user's runs, sessions and memory."""
    return await client.erase(body.user, dry_run=body.dry_run)
