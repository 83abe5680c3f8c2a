"""An MCP server on the official SDK. With a file descriptor it serves HTTP on that socket; otherwise stdio."""

import asyncio
import os
import socket
import sys

import uvicorn
from mcp import types
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError


class Paged(MCPServer):
    async def _handle_list_tools(self, ctx, params):
        tools, start = await self.list_tools(), int(params.cursor or 0) if params else 0
        more = start + 3 < len(tools) or os.environ.get("ENDLESS")
        return types.ListToolsResult(tools=tools[start : start + 3], next_cursor=str(start + 3) if more else None)


server = Paged("shop", log_level="CRITICAL")


@server.tool(annotations=types.ToolAnnotations(read_only_hint=True))
def add(a: int, b: int) -> dict[str, int]:
    """Add two numbers."""
    return {"sum": a + b}


@server.tool(structured_output=False)
def get_text(size: int) -> str:
    return "x" * size


@server.tool(structured_output=False)
def get_variable(name: str) -> str:
    return os.environ.get(name, "unset")


@server.tool()
def get_call(ctx: Context) -> dict[str, str | int]:
    request = ctx.request_context.request
    authorization = request.headers.get("authorization", "") if request else ""
    return {"pid": os.getpid(), "key": ctx.request_context.meta["perdure/idempotency-key"], "auth": authorization}


@server.tool()
def refuse() -> str:
    raise ToolError("Out of stock.")


@server.tool()
async def hang() -> str:
    await asyncio.Event().wait()


@server.tool()
def die() -> str:
    os._exit(1)


if len(sys.argv) > 1:
    config = uvicorn.Config(server.streamable_http_app(), log_level="critical")
    uvicorn.Server(config).run([socket.socket(fileno=int(sys.argv[1]))])
else:
    server.run()
