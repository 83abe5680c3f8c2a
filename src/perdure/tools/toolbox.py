"""The one door to tools: check a call, then make it."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any, Literal

from perdure.config import Config
from perdure.core.signature import Signature
from perdure.errors import CallError, PerdureError, suggest
from perdure.tools.action import Action
from perdure.tools.function import Tool
from perdure.tools.http_client import HttpClient
from perdure.tools.python import prepare_python
from perdure.tools.registry import find_tool
from perdure.tools.rules import prepare_match
from perdure.tools.sandbox import Sandbox
from perdure.tools.schemas import bad_arguments
from perdure.tools.threads import in_thread

if TYPE_CHECKING:
    from perdure.tools.mcp_server import McpServer

Kind = Literal["tool", "http", "code", "match"]
MCP = "mcp:"


class Toolbox:
    """Shared by all the calls of a worker. It opens connections and processes when they are first needed."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._tools: dict[str, Tool] = {}
        self._servers: dict[str, McpServer] = {}
        self._http = HttpClient(config)
        self._sandbox = Sandbox()

    async def prepare(self, kind: Kind, request: dict[str, Any]) -> Action:
        """Check all that can be checked without acting. Only an MCP server out of reach gives a retryable error."""
        with _as_call_error():
            if kind == "match":
                return prepare_match(request)
            # By name first, so that a forbidden tool is neither imported nor started.
            self._permit(request["tool"] if kind == "tool" else kind)
            if kind == "tool":
                action = await self._prepare_tool(request["tool"], request.get("args"))
            else:
                action = (self._http if kind == "http" else self._sandbox).prepare(request)
            self._permit(action.signature.name, action.signature.effect)
            return action

    async def signatures(self, patterns: list[str]) -> list[Signature]:
        """An agent's tools, each once. A glob leaves out those that this environment forbids."""
        found: list[Signature] = []
        with _as_call_error():
            for pattern in patterns:
                if not pattern.startswith(MCP):
                    found.append((await self._tool(pattern)).signature)
                    continue
                server, tool = await self._server(pattern)
                matching = await server.matching(tool or "*")
                found += [each for each in matching if each.name == pattern or not self._ban(each.name, each.effect)]
        return list({signature.name: signature for signature in found}.values())

    async def close(self) -> None:
        await self._http.close()
        await self._sandbox.close()
        while self._servers:
            await self._servers.popitem()[1].close()

    async def _prepare_tool(self, name: str, args: Any) -> Action:
        args = {} if args is None else args
        if not isinstance(args, dict):
            raise bad_arguments(name, ["they must be an object of names and values"])
        if name.startswith(MCP):
            server, tool = await self._server(name)
            return await server.prepare(tool, args)
        found = await self._tool(name)
        # A module that imports a tool gives it a second name, which must not lift a ban on the first.
        self._permit(found.defined_as)
        return prepare_python(found, args)

    async def _tool(self, name: str) -> Tool:
        if name not in self._tools:
            # Importing can take seconds, in which other calls must go on heartbeating.
            self._tools[name] = await in_thread(lambda: find_tool(name, self._config))
        return self._tools[name]

    async def _server(self, pattern: str) -> tuple[McpServer, str]:
        name, _, tool = pattern.removeprefix(MCP).partition("/")
        if name not in self._config.mcp:
            raise CallError("unknown_tool", f"perdure.toml has no [mcp.{name}]. {suggest(name, self._config.mcp)}")
        if name not in self._servers:
            # The SDK is slow to import, and most workers never need it.
            module = await in_thread(lambda: importlib.import_module("perdure.tools.mcp_server"))
            self._servers.setdefault(name, module.McpServer(name, self._config))
        return self._servers[name], tool

    def _permit(self, name: str, effect: str = "read") -> None:
        if setting := self._ban(name, effect):
            raise CallError("forbidden", f"'{name}' is forbidden in this environment by {setting} in perdure.toml.")

    def _ban(self, name: str, effect: str) -> str | None:
        environment = self._config.environment
        if any(fnmatchcase(name, pattern) or name.startswith(f"{pattern}/") for pattern in environment.forbid_tools):
            return "forbid_tools"
        return "forbid_writes" if effect == "write" and environment.forbid_writes else None


@contextmanager
def _as_call_error() -> Iterator[None]:
    try:
        yield
    except CallError:
        raise
    except PerdureError as error:
        raise CallError(error.code, error.message) from None
