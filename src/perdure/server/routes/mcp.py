"""The address of the MCP server."""

from importlib import import_module

from fastapi import APIRouter, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from perdure.server.context import Caller, Served
from perdure.tools.threads import in_thread

ROLE = "view"
router = APIRouter()


class _HandedOver(Response):
    def __init__(self, app: ASGIApp) -> None:
        super().__init__()
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._app(scope, receive, send)


@router.api_route("/mcp", methods=["GET", "POST", "DELETE"], include_in_schema=False)
async def mcp(site: Served, caller: Caller) -> Response:
    # The SDK is slow to import, and most servers never need it.
    tools = await in_thread(lambda: import_module("perdure.server.tools"))
    return _HandedOver(tools.FlowTools(site, caller))
