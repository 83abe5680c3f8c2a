"""A conversation at the terminal."""

import asyncio
import os
import sys
import threading
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

from perdure.cli.options import open_client
from perdure.cli.output import clean, results
from perdure.cli.screen import Screen
from perdure.cli.small_model import prepare_model
from perdure.cli.words import command
from perdure.errors import InvalidError
from perdure.starter.choosing import FlowSource
from perdure.starter.client import Client
from perdure.starter.messages import ChatUpdate, Message
from perdure.starter.starting import whoami
from perdure.starter.views import Run

PROMPT = "> "
SHOWN_TURNS = 3


async def host(stack: AsyncExitStack, client: Client, flow: FlowSource) -> None:
    from perdure.worker.worker import Worker

    prepare_model(await client.resolve(flow), client.config)
    await stack.enter_async_context(Worker(client))


@asynccontextmanager
async def taking_turn(
    client: Client, flow: FlowSource, inputs: Mapping[str, Any], about: dict[str, Any]
) -> AsyncIterator[Run]:
    """`run` and `start` with a session: the run that takes the message, once the earlier ones have had their turn."""
    async with AsyncExitStack() as stack:

        async def host_apart() -> None:
            # Following the run hosts a worker too, and Temporal allows one to a connection.
            await host(stack, await stack.enter_async_context(open_client()), flow)

        serve = host_apart if client.connection.stack else None
        row = await client.sessions.start(flow, inputs, serve=serve, **about | {"user": about["user"] or whoami()})
        yield await client.get(row.id)


async def typed_lines() -> AsyncIterator[str]:
    """Read on a thread that nothing waits for at exit, since stdin may be a file, a pipe or a terminal."""
    loop, lines, wanted = asyncio.get_running_loop(), asyncio.Queue[bytes](), threading.Semaphore(0)

    def read() -> None:
        with open(0, "rb", closefd=False) as stdin:
            while wanted.acquire():
                loop.call_soon_threadsafe(lines.put_nowait, stdin.readline())

    threading.Thread(target=read, daemon=True).start()
    while True:
        prompt()
        wanted.release()
        if not (line := await lines.get()):
            return
        if text := line.decode(errors="replace").strip():
            yield text


def prompt() -> None:
    if os.isatty(0):
        sys.stderr.write(PROMPT)
        sys.stderr.flush()


class Chat:
    """What the user is told goes to stdout, and all else to stderr. Only a terminal sees a draft, which may change."""

    def __init__(self, client: Client, flow: FlowSource, about: dict[str, Any], *, quiet: bool) -> None:
        self._client, self._flow, self._about, self._quiet = client, flow, about, quiet
        self._screen = Screen.for_progress()
        self._draft = ""
        self._turn = asyncio.Lock()
        self._late: list[asyncio.Task[None]] = []
        self.messages: list[Message] = []

    def resume(self, earlier: list[Message]) -> None:
        for message in earlier[-SHOWN_TURNS:]:
            self._screen.line((PROMPT + message.text, "dim"))
            self._screen.prose(message.reply or f"({message.status})", "dim")
        for message in earlier:
            if message.status in ("queued", "running", "waiting"):
                self._await_more(message)

    async def say(self, text: str) -> None:
        try:
            message = await self._client.sessions.send(self._flow, text, **self._about)
        except InvalidError as error:
            if not os.isatty(0):
                raise
            self._screen.prose(error.message, "red")
            return
        async with self._turn:
            async for update in self._client.sessions.watch(message):
                self._show(update)
                message = update.message or message
        self.messages.append(message)
        if message.status == "waiting":
            self._screen.line((f"(Its run waits, and more may follow: {command('show', message.run or '')})", "dim"))
            self._await_more(message)

    async def close(self) -> None:
        for task in self._late:
            task.cancel()
        await asyncio.gather(*self._late, return_exceptions=True)

    def _await_more(self, message: Message) -> None:
        async def show_late() -> None:
            later = await self._client.sessions.wait(message, to_end=True)
            async with self._turn:
                self._screen.line()
                for said in later.said[len(message.said) :]:
                    self._show(ChatUpdate(kind=said.kind, text=said.text))
                self._show(ChatUpdate(kind="done", message=later))
                prompt()

        self._late.append(asyncio.create_task(show_late()))

    def _show(self, update: ChatUpdate) -> None:
        if update.kind == "text":
            if results().isatty():
                self._write(self._draft[: update.offset] + update.text)
        elif update.message is None:
            self._write(update.text, end="\n")
        else:
            self._write(self._draft, end="\n" * bool(self._draft))
            if (error := update.message.error) is not None:
                again = f" Try `{command('retry', update.message.run)}`." if update.message.run else ""
                self._screen.prose(f"Failed{f' at {error.node}' if error.node else ''}: {error.message}{again}", "red")

    def _write(self, text: str, end: str = "") -> None:
        """What is on the screen can't be taken back, so a text that begins otherwise starts a new line."""
        shown, self._draft, text = self._draft.strip(), "" if end else text, text.strip()
        more = text[len(shown) :] if text.startswith(shown) else f" […]\n{text}"
        if not self._quiet:
            print(clean(more), end=end, file=results(), flush=True)
