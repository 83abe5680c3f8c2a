"""Deployed flows as the tools of an MCP server."""

import re
from importlib.metadata import version
from typing import Any

from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.types import Receive, Scope, Send

from perdure.core.plain import as_text, digest
from perdure.errors import InvalidError, PerdureError, suggest
from perdure.server import catalog
from perdure.server.context import Identity, Site
from perdure.server.routes.runs import settled
from perdure.starter.views import Run

WAIT_SECONDS = 50
"""Many clients give up on a call after a minute."""
RUN_ID = "perdure/id"
FOLLOW = types.Tool(
    name="perdure_get_run",
    description="Wait for a run that another tool left running or waiting, and give its outputs once it has ended.",
    input_schema={"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]},
    annotations=types.ToolAnnotations(read_only_hint=True),
)


def tool_name(flow: str) -> str:
    """Models' providers take only these characters. The hash keeps apart names that would otherwise meet."""
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", flow)[:64]
    return flow if flow == plain != FOLLOW.name else f"{plain[:55]}_{digest(flow.encode())[:8]}"


class FlowTools:
    """Answers one request. It keeps nothing, so any server behind a load balancer can answer the next."""

    def __init__(self, site: Site, caller: Identity) -> None:
        self._site, self._client, self._caller = site, site.client, caller

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        server: Server[Any] = Server(
            "perdure", version=version("perdure"), on_list_tools=self._list, on_call_tool=self._call
        )
        most = self._client.config.server.max_body_bytes
        manager = StreamableHTTPSessionManager(server, json_response=True, stateless=True, max_request_body_size=most)
        async with manager.run():
            await manager.handle_request(scope, receive, send)

    async def _flows(self) -> dict[str, str]:
        return {tool_name(flow): flow for flow in await catalog.deployed(self._client)}

    async def _list(self, context: Any, params: Any) -> types.ListToolsResult:
        tools = []
        for name, deployed in (await self._flows()).items():
            flow = (await self._client.resolve(deployed)).flow
            about = flow.description or f"Run the flow {flow.name}."
            tools.append(types.Tool(name=name, title=flow.name, description=about, input_schema=flow.input_schema))
        return types.ListToolsResult(tools=[*tools, FOLLOW])

    async def _call(self, context: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            run = await settled(self._client, await self._begin(params), WAIT_SECONDS)
        except PerdureError as error:
            told = "This project has no such run." if error.code == "other_project" else error.message
            return types.CallToolResult(content=[types.TextContent(text=self._site.redactor.text(told))], is_error=True)
        result = run.model_dump(mode="json", include={"id", "status", "outputs", "error"})
        if not run.is_over:
            result["waiting"] = [request.title for request in run.waiting]
            result["next"] = f"The run goes on. Do not start it again: call {FOLLOW.name} with its id."
        return types.CallToolResult(
            content=[types.TextContent(text=as_text(result))],
            structured_content=result,
            is_error=run.status in ("failed", "cancelled"),
        )

    async def _begin(self, params: types.CallToolRequestParams) -> Run:
        arguments, run = params.arguments or {}, (params.meta or {}).get(RUN_ID)
        if params.name == FOLLOW.name:
            return await self._client.get(as_text(arguments.get("id")))
        self._caller.require("start", "Running a flow")
        if params.name not in (flows := await self._flows()):
            name = params.name[:200]
            raise PerdureError("unknown_flow", f"No flow '{name}' is deployed. {suggest(name, flows)}".strip())
        if not isinstance(run, str | None):
            raise InvalidError("invalid_input", f"'{RUN_ID}' must be text.")
        return await self._client.start(flows[params.name], arguments, id=run, by=self._caller.name)
