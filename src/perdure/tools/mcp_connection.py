"""One session with an MCP server, held by a task of its own so that any call can share it."""

import asyncio
import os
import sys
import threading
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import TextIO

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from perdure.config import Config, McpConfig
from perdure.core.plain import MAX_BYTES
from perdure.secrets import Redactor
from perdure.tools.hosts import credential, host_matches, secret_refused
from perdure.tools.http_request import parse_url

_LINE_CHARS = 2**20


def _redacted_stderr(redactor: Redactor) -> TextIO:
    """A file for a child's stderr. It is passed on until both we and the child have closed it."""
    reading, writing = os.pipe()

    def pass_on() -> None:
        with os.fdopen(reading, encoding="utf-8", errors="replace") as lines:
            while line := lines.readline(_LINE_CHARS):
                print(redactor.text(line), end="", file=sys.__stderr__, flush=True)

    threading.Thread(target=pass_on, name="perdure-mcp-stderr", daemon=True).start()
    return os.fdopen(writing, "w")


class Connection:
    """The SDK's client must be entered and left by one task, and takes that task down when it fails."""

    def __init__(self, server: McpConfig, config: Config) -> None:
        self.retired = False
        self.last_status: int | None = None
        self._server = server
        self._config = config
        self._users = 0
        self._client: Client | None = None
        self._failure: BaseException = ConnectionError("the session was closed")
        self._settled = asyncio.Event()
        self._finished = asyncio.Event()
        self.holder = asyncio.create_task(self._hold(), name="perdure-mcp")

    @asynccontextmanager
    async def use(self) -> AsyncIterator[Client]:
        self._users += 1
        try:
            await self._settled.wait()
            if self._client is None:
                raise self._failure
            yield self._client
        finally:
            self._users -= 1
            if self.retired:
                self.retire()

    def retire(self) -> None:
        """Take no new calls, and close once those in flight have ended."""
        self.retired = True
        if not self._users:
            self.close()

    def close(self) -> None:
        if not self._settled.is_set() and not self._finished.is_set():
            self.holder.cancel()
        self._finished.set()

    async def _hold(self) -> None:
        try:
            async with AsyncExitStack() as stack:
                self._client = await self._connect(stack)
                self._settled.set()
                await self._finished.wait()
        except Exception as error:
            self._failure = error
        finally:
            self.retired, self._client = True, None
            self._settled.set()

    async def _connect(self, stack: AsyncExitStack) -> Client:
        server = self._server
        if server.command is not None:
            env = {name: os.environ[name] for name in server.env if name in os.environ}
            child = StdioServerParameters(command=server.command, args=server.args, env=env, cwd=self._config.root)
            transport = stdio_client(child, stack.enter_context(_redacted_stderr(Redactor(self._config))))
        else:
            url, headers = parse_url(server.url), {}
            if server.secret:
                secret = credential(server.secret, self._config)
                if secret.hosts and not host_matches(url, secret.hosts):
                    raise secret_refused(server.secret, url)
                headers[secret.header] = secret.value
            http = httpx2.AsyncClient(
                headers=headers,
                timeout=httpx2.Timeout(server.timeout, read=None),
                limits=httpx2.Limits(max_connections=None),
                event_hooks={"response": [self._note_status]},
            )
            await stack.enter_async_context(http)
            transport = streamable_http_client(
                str(url), http_client=http, max_sse_event_size=MAX_BYTES, keep_open_on_network_error=True
            )
        return await stack.enter_async_context(Client(transport, cache=None))

    async def _note_status(self, response: httpx2.Response) -> None:
        """The SDK reports a refused key without its status."""
        if response.request.method == "POST":
            self.last_status = response.status_code
