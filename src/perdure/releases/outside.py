"""The calls that an offline run may really make. A write is never among them."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import asdict
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any, Self

from perdure.config import Config
from perdure.core.effects import Failure, Outcome
from perdure.core.node import Retry
from perdure.core.plain import to_plain
from perdure.core.resolve import Resolver
from perdure.core.usage import Usage
from perdure.errors import CallError, PerdureError
from perdure.nodes.memory import MEMORY, WRITES
from perdure.releases.offline import Unanswered, World
from perdure.releases.trace import Answer, Made
from perdure.secrets import Redactor
from perdure.stack import Notice, Stack, to_stderr
from perdure.tools.action import Action
from perdure.tools.function import Tool
from perdure.tools.registry import find_tool

if TYPE_CHECKING:
    from perdure.providers.models import Models
    from perdure.starter.connection import Connection
    from perdure.tools.toolbox import Toolbox

MCP = "mcp:"
TOOL_SECONDS = 60.0
_SELF_CONTAINED = ("code", "match")
_STORED = ("retrieve", MEMORY)


def writes(tool: str, config: Config) -> bool:
    """A tool is a write unless it is known to be a read."""
    if tool.startswith(MCP):
        server, _, name = tool.removeprefix(MCP).partition("/")
        reads = config.mcp[server].reads if server in config.mcp else []
        return not any(fnmatchcase(name, pattern) for pattern in reads)
    try:
        return find_tool(tool, config).signature.effect == "write"
    except PerdureError:
        return True


class Outside(World):
    """Runs what touches nothing: sandboxed code, rules, and the listing of Python tools.

    If `live`, it also asks the real models and calls the tools that only read. Use it in `async with`.
    """

    def __init__(
        self, config: Config, *, live: bool = False, notice: Notice = to_stderr, connection: Connection | None = None
    ) -> None:
        self._connection = connection
        self._stored: dict[str, Callable[[Any], Action]] = {}
        self._opening, self._opened = asyncio.Lock(), AsyncExitStack()
        self.config = config
        self.live = live
        self._notice = notice
        self._redactor = Redactor(config)
        self._tools: dict[str, Tool] = {}
        self._writes: dict[str, bool] = {}
        self._toolbox: Toolbox | None = None
        self._models: Models | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        for opened in (self._toolbox, self._models):
            if opened is not None:
                await opened.close()
        await self._opened.aclose()

    def python_tool(self, made: Made) -> Tool | None:
        if made.kind != "tool" or made.name.startswith(MCP):
            return None
        if made.name not in self._tools:
            self._tools[made.name] = find_tool(made.name, self.config)
        return self._tools[made.name]

    def is_write(self, made: Made) -> bool:
        if made.kind == MEMORY:
            return any(act in made.request for act in WRITES)
        if made.kind == "http":
            return made.request["method"] not in ("GET", "HEAD")
        if made.kind == "tool" and made.name not in self._writes:
            self._writes[made.name] = writes(made.name, self.config)
        return made.kind == "tool" and self._writes[made.name]

    async def call(self, made: Made, resolver: Resolver) -> Answer:
        made.write = self.is_write(made)
        listing = made.kind == "signatures" and not any(name.startswith(MCP) for name in made.request)
        reads = made.kind in ("model", "tool", "http", "signatures", *_STORED) and not made.write
        if not (made.kind in _SELF_CONTAINED or listing or (self.live and reads)):
            raise Unanswered("a write is never made offline" if made.write else "nothing answers it")
        began, meter = time.monotonic(), _Meter()
        try:
            data = await self._with_retries(made.call.retry or Retry(), lambda last: self._make(made, meter, last))
            outcome = Outcome(value=await resolver.settle(self._redactor.data(to_plain(data))), usage=meter.usage)
        except PerdureError as error:
            failure = Failure(code=error.code, message=self._redactor.text(error.message))
            outcome = Outcome(error=failure, usage=meter.usage)
        return Answer(outcome, made.at + (time.monotonic() - began) * self.live)

    async def ask(self, request: dict[str, Any]) -> Any:
        """A model's answer to a request that is no part of a run."""
        return await self._with_retries(Retry(), lambda last: self._ask(request, _Meter(), None, last))

    async def _with_retries(self, retry: Retry, attempt: Callable[[bool], Awaitable[Any]]) -> Any:
        for failures in range(retry.attempts - 1 if self.live else 0):
            try:
                return await attempt(False)
            except CallError as error:
                if not error.retry:
                    raise
                delay = max(retry.delay * retry.backoff ** min(failures, 100), error.retry_after or 0)
                await asyncio.sleep(min(delay, retry.max_delay))
        return await attempt(True)

    async def _make(self, made: Made, meter: _Meter, last: bool) -> Any:
        if made.kind == "model":
            return await self._ask(made.request, meter, made.call.timeout, last)
        # Imported late, like the model client: most cases need neither.
        from perdure.tools.toolbox import Toolbox

        self._toolbox = self._toolbox or Toolbox(self.config)
        if made.kind == "signatures":
            return [asdict(signature) for signature in await self._toolbox.signatures(made.request)]
        if made.kind in _STORED:
            action = (await self._stored_calls())[made.kind](made.request)
        else:
            action = await self._toolbox.prepare(made.kind, made.request)  # type: ignore[arg-type]
        if action.signature.effect != "read":
            made.write = True
            raise Unanswered("a write is never made offline")
        try:
            async with asyncio.timeout(made.call.timeout or TOOL_SECONDS):
                return await action.run(made.key)
        except TimeoutError:
            raise CallError("timeout", "No answer came in time.", retry=True) from None

    async def _stored_calls(self) -> dict[str, Callable[[Any], Action]]:
        """Knowledge and memory are in the project's database, which nothing else offline needs."""
        from perdure.knowledge.calls import KnowledgeCalls
        from perdure.starter.connection import Connection
        from perdure.starter.memory import Memory

        async with self._opening:
            if not self._stored:
                if (connection := self._connection) is None:
                    connection = await Connection.open(self.config, self._notice)
                    self._opened.push_async_callback(connection.close)
                knowledge = KnowledgeCalls(self.config, connection.database, connection.queue)
                self._opened.push_async_callback(knowledge.close)
                self._stored = knowledge.table() | {MEMORY: Memory(connection).action}
        return self._stored

    async def _ask(self, request: dict[str, Any], meter: _Meter, timeout: float | None, last: bool) -> Any:
        from perdure.providers.models import ModelRequest, Models

        self._models = self._models or Models(self.config, lambda: asyncio.to_thread(Stack(notice=self._notice).model))
        asked = ModelRequest(**{name: part for name, part in request.items() if name != "quiet"})
        reply = await self._models.ask(asked, meter, timeout=timeout, last_attempt=last)
        return reply.result_for(request)


class _Meter:
    """Watches a model call only for what it used."""

    def __init__(self) -> None:
        self.usage = Usage()

    def text(self, delta: str) -> None:
        pass

    def restart(self) -> None:
        pass

    def used(self, usage: Usage) -> None:
        self.usage += usage

    @asynccontextmanager
    async def slot(self, model_name: str) -> AsyncIterator[None]:
        yield
