"""The tools of one MCP server."""

import asyncio
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

import jsonschema_rs
from mcp import Client, types
from mcp.shared.exceptions import ConnectionClosedError, MCPError, RequestTimeoutError, SessionNotFoundError

from perdure.config import Config
from perdure.core.signature import Signature
from perdure.errors import CallError, suggest
from perdure.tools.action import Action
from perdure.tools.mcp_connection import Connection
from perdure.tools.outcome import never_connected
from perdure.tools.results import bad_result, checked_result, printable
from perdure.tools.schemas import bad_arguments, dotted

MAX_PAGES = 200
MAX_TOOLS = 5000
KEY_FIELD = "perdure/idempotency-key"
REFUSALS = (types.INVALID_PARAMS, types.METHOD_NOT_FOUND)


class McpServer:
    def __init__(self, name: str, config: Config) -> None:
        self._name = name
        self._config = config
        self._settings = config.mcp[name]
        self._connections: list[Connection] = []
        self._listing: asyncio.Task[dict[str, Signature]] | None = None

    async def tools(self) -> dict[str, Signature]:
        """Asked afresh, by one request for all who ask at once.

        That also finds a server which died while idle, before a write could be left in doubt by it.
        """
        if self._listing is None or self._listing.done():
            self._listing = asyncio.create_task(self._list())
            # Every asker may have been cancelled by the time that it fails.
            self._listing.add_done_callback(lambda task: task.cancelled() or task.exception())
        return await asyncio.shield(self._listing)

    async def matching(self, pattern: str) -> list[Signature]:
        tools = await self.tools()
        if pattern in tools:
            return [tools[pattern]]
        if found := [signature for name, signature in tools.items() if fnmatchcase(name, pattern)]:
            return found
        raise self._unknown(pattern, tools)

    async def prepare(self, tool: str, args: dict[str, Any]) -> Action:
        tools = await self.tools()
        if tool not in tools:
            raise self._unknown(tool, tools)
        _check_arguments(tools[tool], args)
        return Action(tools[tool], partial(self._call, tool, tools[tool], args))

    async def close(self) -> None:
        tasks: list[asyncio.Task[Any]] = [connection.holder for connection in self._connections]
        if self._listing:
            self._listing.cancel()
            tasks.append(self._listing)
        while self._connections:
            self._connections.pop().close()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _connection(self) -> Connection:
        self._connections = [connection for connection in self._connections if not connection.holder.done()]
        if not self._connections or self._connections[-1].retired:
            self._connections.append(Connection(self._settings, self._config))
        return self._connections[-1]

    async def _list(self) -> dict[str, Signature]:
        earlier = list(self._connections)
        while True:
            connection = self._connection()
            try:
                async with asyncio.timeout(self._settings.timeout), connection.use() as client:
                    return await self._pages(client)
            except Exception as error:
                connection.retire()
                if connection not in earlier or isinstance(error, TimeoutError | CallError):
                    raise self._unavailable(connection, error) from None

    async def _pages(self, client: Client) -> dict[str, Signature]:
        tools: dict[str, Signature] = {}
        cursor = None
        for _ in range(MAX_PAGES):
            page = await client.list_tools(cursor=cursor)
            tools |= {tool.name: self._signature(tool) for tool in page.tools}
            if len(tools) > MAX_TOOLS:
                break
            if not (cursor := page.next_cursor):
                return tools
        limit = f"{MAX_TOOLS:,} tools or {MAX_PAGES} pages"
        raise CallError("too_large", f"The MCP server '{self._name}' lists more than {limit}.")

    def _signature(self, tool: types.Tool) -> Signature:
        # The server's own annotations are hints from a stranger, so only our settings can make a tool safe.
        return Signature(
            f"mcp:{self._name}/{tool.name}",
            tool.description or "",
            tool.input_schema,
            tool.output_schema or {},
            "read" if any(fnmatchcase(tool.name, pattern) for pattern in self._settings.reads) else "write",
            any(fnmatchcase(tool.name, pattern) for pattern in self._settings.idempotent),
        )

    async def _call(self, tool: str, signature: Signature, args: dict[str, Any], key: str) -> Any:
        connection, sent, meta = self._connection(), False, {KEY_FIELD: key}
        try:
            async with asyncio.timeout(self._settings.timeout), connection.use() as client:
                sent = True
                result = await client.call_tool(tool, args, meta=meta)  # type: ignore[arg-type]
        except Exception as error:
            if isinstance(error, ConnectionClosedError | SessionNotFoundError) or not sent:
                connection.retire()
            if not sent or isinstance(error, SessionNotFoundError) or never_connected(error.__cause__ or error):
                raise self._unavailable(connection, error) from None
            raise self._failure(signature, error) from None
        text = "\n".join(map(_as_text, result.content))
        if result.is_error:
            raise CallError("tool_failed", printable(f"'{signature.name}' failed: {text}"), raw=printable(text))
        return checked_result(signature, text if result.structured_content is None else result.structured_content)

    def _failure(self, signature: Signature, error: Exception) -> CallError:
        message = printable(f"'{signature.name}' failed: {self._cause(error)}")
        if isinstance(error, TimeoutError | RequestTimeoutError):
            return CallError("timeout", message, retry=True, unknown=True)
        if isinstance(error, ConnectionClosedError):
            return CallError("mcp_unavailable", message, retry=True, unknown=True)
        if not isinstance(error, MCPError):
            return bad_result(signature, f"can't be used: {self._cause(error)}")
        refused = error.code in REFUSALS
        return CallError("tool_failed", message, retry=not refused, unknown=not refused and signature.effect == "write")

    def _unavailable(self, connection: Connection, error: Exception) -> CallError:
        if isinstance(error, CallError):
            return error
        status = connection.last_status or 200
        cause = f"it answered HTTP {status}" if status >= 400 else self._cause(error)
        hopeless = status in (401, 403) or isinstance(error, FileNotFoundError | PermissionError)
        if isinstance(error, FileNotFoundError):
            cause = f"there is no program '{self._settings.command}'. Its arguments belong in 'args'."
        message = printable(f"The MCP server '{self._name}' can't be used: {cause}")
        return CallError("mcp_unavailable", message, retry=not hopeless)

    def _cause(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, TimeoutError):
            return f"no answer within {self._settings.timeout:g} s, the timeout under [mcp.{self._name}]"
        return f"{type(error).__name__}: {error}"

    def _unknown(self, tool: str, tools: dict[str, Signature]) -> CallError:
        return CallError("unknown_tool", f"The MCP server '{self._name}' has no tool '{tool}'. {suggest(tool, tools)}")


def _check_arguments(signature: Signature, args: dict[str, Any]) -> None:
    def refuse(uri: str) -> Any:
        raise ValueError("it refers to another document")

    try:
        validator = jsonschema_rs.validator_for(signature.parameters, retriever=refuse)
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        cause = str(error).partition("\n")[0]
        raise CallError("invalid_tool", printable(f"The schema of '{signature.name}' is unusable: {cause}")) from None
    problems = [
        f"'{dotted(error.instance_path)}': {error.message}" if error.instance_path else error.message
        for error in validator.iter_errors(args)
    ]
    if problems:
        raise bad_arguments(signature.name, problems)


def _as_text(part: types.ContentBlock) -> str:
    match part:
        case types.TextContent(text=text) | types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
            return text
        case types.ResourceLink(uri=uri):
            return str(uri)
    return f"[{part.type} content left out]"
