"""Chat flows as the models of OpenAI's Chat Completions API."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Header, Response
from pydantic import BaseModel, Field

from perdure.core.plain import as_text
from perdure.core.values import fingerprint
from perdure.errors import FlowError, InvalidError, PerdureError
from perdure.flows.chatting import can_chat, check_can_chat
from perdure.server import catalog
from perdure.server.context import Caller, Connected, needs
from perdure.server.routes.chat import new_session
from perdure.server.routes.runs import Key
from perdure.server.streams import EVENT_STREAM, Events, Streaming
from perdure.starter.client import Client
from perdure.starter.messages import ChatUpdate, Message
from perdure.store import questions

ROLE = "view"
router = APIRouter(prefix="/v1")

WAIT_SECONDS = 300
WAITING = "This is waiting for a person, or for another system."


class TextPart(BaseModel):
    type: Literal["text"]
    text: str


class Turn(BaseModel):
    role: Literal["system", "developer", "user", "assistant"]
    content: str | list[TextPart]

    def plain(self) -> dict[str, str]:
        text = self.content if isinstance(self.content, str) else "\n".join(part.text for part in self.content)
        return {"role": self.role, "content": text}


class StreamOptions(BaseModel):
    include_usage: bool = False


class ChatRequest(BaseModel):
    """The flow has its own prompts and settings, so system messages and other parameters are ignored."""

    model: str
    messages: list[Turn] = Field(min_length=1)
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    n: Literal[1] | None = None
    user: str | None = None
    safety_identifier: str | None = Field(None, description="Stands in for `user`.")
    session: str | None = Field(None, description="Go on with this session, and not with the `messages` before.")
    inputs: dict[str, Any] = Field({}, description="The flow's other inputs.")


@router.get("/models")
async def list_models(client: Connected) -> dict[str, Any]:
    models = []
    for name in sorted({*catalog.flow_files(client.config), *await catalog.deployed(client)}):
        with suppress(FlowError):
            if can_chat((await client.resolve(name)).flow):
                models.append(_model(name))
    return {"object": "list", "data": models}


@router.get("/models/{name}")
async def get_model(client: Connected, name: str) -> dict[str, Any]:
    check_can_chat((await client.resolve(await catalog.known(client, name))).flow)
    return _model(name)


def _model(name: str) -> dict[str, Any]:
    return {"id": name, "object": "model", "created": 0, "owned_by": "perdure"}


@router.post("/chat/completions", dependencies=[needs("start")], response_model=dict[str, Any], responses=EVENT_STREAM)
async def complete_chat(
    client: Connected,
    caller: Caller,
    streams: Streaming,
    body: ChatRequest,
    key: Key = None,
    session: Annotated[str | None, Header(alias="Perdure-Session")] = None,
) -> dict[str, Any] | Response:
    if body.stream:
        streams.check_room(caller)
    exchange = _Exchange(client, caller.name, body)
    message = await exchange.send(body.session or session, key)
    if body.stream:
        return streams.respond(caller, exchange.chunks(message))
    try:
        async with asyncio.timeout(WAIT_SECONDS):
            text = "".join([piece async for piece in exchange.pieces(message, drafts=False)])
    except TimeoutError:
        raise PerdureError("no_answer", f"Session '{message.session}' has not answered yet. Is a worker up?") from None
    choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
    return exchange.answer("chat.completion", [choice]) | {"usage": await exchange.usage()}


class Appending:
    """Turns updates into text that only grows, which is all that this protocol can carry."""

    def __init__(self) -> None:
        self.text = self._draft = self._sent = ""

    def take(self, update: ChatUpdate) -> Iterator[str]:
        whole = update.kind != "text"
        draft = update.text if whole else self._draft[: update.offset] + update.text
        now = draft.strip()
        # A retry that writes other words is held back until it is whole, and then follows what was sent.
        if whole and not now.startswith(self._sent):
            self._sent = ""
        if now.startswith(self._sent) and (piece := now[len(self._sent) :]):
            piece = f"\n\n{piece}" if self.text and not self._sent else piece
            self.text, self._sent = self.text + piece, now
            yield piece
        self._draft, self._sent = ("", "") if whole else (draft, self._sent)


class _Exchange:
    """One request and its answer."""

    def __init__(self, client: Client, caller: str, request: ChatRequest) -> None:
        self._client, self._caller, self._request = client, caller, request
        self._user, self._created = request.user or request.safety_identifier, int(time.time())
        self._turns = [turn.plain() for turn in request.messages if turn.role in ("user", "assistant")]
        self._message: Message

    async def send(self, session: str | None, key: str | None) -> Message:
        client, request = self._client, self._request
        flow = await catalog.known(client, request.model)
        if not self._turns or self._turns[-1]["role"] != "user":
            raise InvalidError("invalid_input", "The last of the messages must be the user's.")
        *history, last = self._turns
        user = self._user
        if session is None:
            session = new_session(self._caller, key)
            if run := await questions.take(client.connection.database, self._mark(history), session):
                origin = (await client.connection.row(run)).origin
                session, user = origin.session, origin.user
        # One token speaks for many people, so those that it does not name must not share a memory.
        user = user or f"guest-{fingerprint([self._caller, session])[:16]}"
        about: dict[str, Any] = {"session": session, "user": user, "id": key, "by": self._caller}
        self._message = await client.sessions.send(
            flow, last["content"], inputs=request.inputs, history=history, **about
        )
        return self._message

    async def pieces(self, message: Message, *, drafts: bool) -> AsyncIterator[str]:
        written = Appending()
        async for update in self._client.sessions.watch(message):
            if update.message is not None:
                self._message = message = update.message
            elif drafts or update.kind != "text":
                for piece in written.take(update):
                    yield piece
        if message.status == "failed":
            cause = message.error.message if message.error else ""
            raise PerdureError("flow_failed", f"Run '{message.run}' failed. {cause}".strip())
        if message.status == "waiting" and not written.text:
            yield WAITING
        if message.status == "asking" and message.run:
            said = [*self._turns, {"role": "assistant", "content": written.text}]
            await questions.note(self._client.connection.database, message.run, self._mark(said))

    async def chunks(self, message: Message) -> Events:
        def chunk(delta: dict[str, str], finish: str | None = None) -> dict[str, str]:
            choice = {"index": 0, "delta": delta, "finish_reason": finish}
            return {"data": as_text(self.answer("chat.completion.chunk", [choice]))}

        yield chunk({"role": "assistant", "content": ""})
        async for piece in self.pieces(message, drafts=True):
            yield chunk({"content": piece})
        yield chunk({}, "stop")
        if (options := self._request.stream_options) and options.include_usage:
            yield {"data": as_text(self.answer("chat.completion.chunk", []) | {"usage": await self.usage()})}
        yield {"data": "[DONE]"}

    def answer(self, kind: str, choices: list[dict[str, Any]]) -> dict[str, Any]:
        message = self._message
        return {
            "id": f"chatcmpl-{fingerprint([message.user, message.session, message.number])[:24]}",
            "object": kind,
            "created": self._created,
            "model": self._request.model,
            "choices": choices,
            "perdure": message.model_dump(include={"session", "run", "status"}),
        }

    async def usage(self) -> dict[str, int]:
        spent = (await self._client.get(run)).usage if (run := self._message.run) else None
        read, written = (spent.input_tokens, spent.output_tokens) if spent else (0, 0)
        return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}

    def _mark(self, turns: list[dict[str, str]]) -> str:
        """Such clients name no session, but they send the conversation back with the answer to a question."""
        said = [[turn["role"], turn["content"].strip()] for turn in turns]
        request = self._request
        inputs = sorted(request.inputs.items())
        return fingerprint([self._client.task_queue, self._caller, self._user, request.model, inputs, said])
