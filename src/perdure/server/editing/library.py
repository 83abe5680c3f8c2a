"""What a flow of this project can be built from."""

import ast
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pydantic import BaseModel, Field

from perdure.config import Config
from perdure.core.signature import Signature
from perdure.core.types import Schema, describe
from perdure.errors import PerdureError
from perdure.flows.document import read_document
from perdure.flows.shape import build_flow
from perdure.server.editing import files
from perdure.server.editing.kinds import Kind, all_kinds, schemas
from perdure.server.editing.sketch import nodes_in
from perdure.server.editing.subflows import short_name
from perdure.tools.files import file_tools
from perdure.tools.registry import find_tool

TOOLS_FOLDER = "activities"


class Parameter(BaseModel):
    name: str
    type: str
    required: bool
    description: str | None


class OfferedTool(BaseModel):
    name: str
    description: str
    parameters: list[Parameter]
    returns: str
    effect: str
    approval: bool


class OfferedFlow(BaseModel):
    """`name` is what a `flow` node calls it. `kinds` has the kind of each node at its top."""

    file: str
    name: str
    description: str | None = None
    parameters: list[Parameter] = []
    kinds: list[str] = []


class Library(BaseModel):
    """Of models, secrets and groups, only the names are told."""

    kinds: list[Kind]
    flow: dict[str, Any] = Field(description="The JSON Schema of a flow's own settings.")
    tools: list[OfferedTool]
    flows: list[OfferedFlow]
    models: list[str]
    secrets: list[str]
    groups: list[str]


def library_of(config: Config) -> Library:
    return Library(
        kinds=all_kinds(),
        flow=schemas()["Flow"],
        tools=[_offered(signature) for signature in _signatures(config)],
        flows=flows_of(config),
        models=list(config.models),
        secrets=list(config.secrets),
        groups=list(config.groups),
    )


def flows_of(config: Config) -> list[OfferedFlow]:
    offered = [OfferedFlow(file=file, name=short_name(file)) for file in files.listed(config)]
    for one in offered:
        with suppress(PerdureError):
            flow, _ = build_flow(document := read_document(files.read(config, one.file).text, one.file))
            one.description, one.parameters = flow.description, _parameters(flow.input_schema)
            one.kinds = [flow.nodes[name].type for name in nodes_in(document.data)]
    return offered


def _parameters(schema: Schema) -> list[Parameter]:
    required, shared = schema.get("required", ()), {"$defs": schema.get("$defs", {})}
    return [
        Parameter(
            name=name, type=describe(part | shared), required=name in required, description=part.get("description")
        )
        for name, part in schema.get("properties", {}).items()
    ]


def _offered(signature: Signature) -> OfferedTool:
    return OfferedTool(
        name=signature.name,
        description=signature.description,
        parameters=_parameters(signature.parameters),
        returns=describe(signature.returns),
        effect=signature.effect,
        approval=signature.approval,
    )


def _signatures(config: Config) -> Iterator[Signature]:
    for name in (*_marked(config), *(f"perdure.files.{name}" for name in file_tools(config))):
        # The checker says what is wrong with a tool once a flow names it.
        with suppress(PerdureError):
            yield find_tool(name, config).signature


def _marked(config: Config) -> Iterator[str]:
    """Found without running anything, so that only the modules which hold tools are imported."""
    for path in sorted((config.root / TOOLS_FOLDER).rglob("*.py")):
        module = ".".join(path.relative_to(config.root).with_suffix("").parts).removesuffix(".__init__")
        with suppress(OSError, SyntaxError, ValueError):
            for statement in ast.parse(path.read_bytes()).body:
                if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef):
                    marks = (ast.unparse(getattr(mark, "func", mark)) for mark in statement.decorator_list)
                    yield from [f"{module}.{statement.name}"] * any(mark in ("tool", "perdure.tool") for mark in marks)
