"""The project's flows, and the versions that runs are pinned to."""

import asyncio
from pathlib import Path
from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel, Field

from perdure.core.flow import Program
from perdure.core.graph import Graph
from perdure.errors import FlowError, PerdureError, Problem
from perdure.flows.chatting import can_chat
from perdure.flows.mermaid import to_mermaid
from perdure.releases.comparing import Difference, compare_versions
from perdure.server import catalog
from perdure.server.context import Connected, Segment, Served, Site
from perdure.server.problems import cause_of
from perdure.server.routes.graphs import Drawing, draw_program
from perdure.store import runs, steps

ROLE = "view"
router = APIRouter()


class FlowFile(BaseModel):
    """`name` is what requests call it: the file's, without its suffix. With `problems`, the rest is unknown."""

    name: str
    file: str
    kinds: list[str] = Field([], description="The types of its nodes, in order.")
    flow: str | None = Field(None, description="The name inside the file, which its runs show.")
    description: str | None = None
    version: str | None = None
    inputs: dict[str, Any] | None = Field(None, description="A JSON Schema.")
    chat: bool = Field(False, description="It can be talked to.")
    problems: list[Problem] = []


class FlowVersion(BaseModel):
    """`program` holds the flow and its sub-flows as they are written, in `flows`, with the flow's own key in `root`."""

    version: str
    flow: str
    inputs: dict[str, Any] = Field(description="A JSON Schema.")
    program: dict[str, Any]
    before: dict[str, dict[str, list[str]]] = Field(
        description="By flow key and dotted node path: the nodes of the same body that it waits for."
    )
    mermaid: str
    drawing: Drawing

    @classmethod
    def of(cls, program: Program) -> FlowVersion:
        return cls(
            version=program.version,
            flow=program.flow.name,
            inputs=program.flow.input_schema,
            program=program.model_dump(mode="json", exclude_unset=True, by_alias=True),
            before={key: _before(flow.graph, "") for key, flow in program.flows.items()},
            mermaid=to_mermaid(program),
            drawing=draw_program(program),
        )


def _before(graph: Graph, prefix: str) -> dict[str, list[str]]:
    found = {prefix + name: list(earlier) for name, earlier in graph.before.items()}
    for name, body in graph.bodies.items():
        found |= _before(body, f"{prefix}{name}.")
    return found


def _describe(site: Site, name: str, path: Path) -> FlowFile:
    file = path.relative_to(site.client.config.root).as_posix()
    try:
        program = site.client.load(path)
    except FlowError as error:
        return FlowFile(name=name, file=file, problems=cause_of(error, site.redactor).problems)
    flow = program.flow
    return FlowFile(
        name=name,
        file=file,
        kinds=[flow.nodes[node].type for node in flow.graph.order],
        flow=flow.name,
        description=flow.description,
        version=program.version,
        inputs=flow.input_schema,
        chat=can_chat(flow),
    )


async def stored_version(client: Connected, version: str) -> Program:
    """Projects that share a database share its versions, but each sees only those that it has used."""
    if not await steps.uses_version(client.connection.database, client.task_queue, version):
        raise PerdureError("unknown_version", f"This project has no version '{version[:200]}'.")
    return await runs.program(client.connection.database, version)


@router.get("/flows")
async def list_flows(site: Served) -> list[FlowFile]:
    """Each file in workflows/, checked as `perdure validate` would."""
    files = catalog.flow_files(site.client.config)
    return await asyncio.to_thread(lambda: [_describe(site, name, path) for name, path in files.items()])


@router.get("/flows/{name}")
async def get_flow(client: Connected, name: Segment, deployed: bool = False) -> FlowVersion:
    """The file as it is now. With `deployed`, what a start would run: the current version, if there is one."""
    if deployed:
        return FlowVersion.of(await client.resolve(await catalog.known(client, name)))
    return FlowVersion.of(await catalog.load_file(client, name))


@router.get("/versions/{version}")
async def get_version(client: Connected, version: Segment) -> FlowVersion:
    return FlowVersion.of(await stored_version(client, version))


@router.get("/versions/{before}/diff/{after}")
async def diff_versions(client: Connected, before: Segment, after: Segment) -> list[Difference]:
    return compare_versions(await stored_version(client, before), await stored_version(client, after))
