"""The canvas. A draft is the text of a flow file, which the caller holds and sends with each request."""

import asyncio
from typing import Any

from fastapi import APIRouter
from pydantic import Field

from perdure.flows.document import MAX_FILE_BYTES
from perdure.server.context import Body, Caller, Connected, Segment, Served, needs
from perdure.server.editing import checking, drafting, files, guards, library, scope, trying
from perdure.server.editing.checking import Draft
from perdure.server.editing.edits import Edit, NodePath, Place, edited
from perdure.starter.views import Run

ROLE = "edit"
router = APIRouter(prefix="/canvas")
STARTER = [needs("start")]


class Saving(Body):
    text: str = Field(max_length=MAX_FILE_BYTES)
    revision: str | None = Field(description="That of the text which this replaces. Null makes a new file.")


class Unsaved(Body):
    file: str = Field(description="Where it is or would be saved, such as workflows/refund.yaml.")
    text: str = Field(max_length=MAX_FILE_BYTES)


class Editing(Unsaved):
    edits: list[Edit] = Field([], max_length=100)


class Looking(Unsaved):
    place: Place


class Running(Unsaved):
    inputs: dict[str, Any] = {}


class Trying(Unsaved):
    node: NodePath = Field(min_length=1)
    values: dict[str, Any] = Field({}, description="What the node reads, by name. The flow's inputs are `inputs`.")


class Describing(Unsaved):
    words: str = Field(min_length=1, max_length=20_000)
    model: str | None = None


@router.get("/library")
def get_library(client: Connected) -> library.Library:
    """The kinds of node with their schemas, and the project's tools and flows."""
    return library.library_of(client.config)


@router.get("/files")
def list_flow_files(client: Connected) -> list[library.OfferedFlow]:
    return library.flows_of(client.config)


@router.get("/files/{file}")
def read_flow_file(client: Connected, file: Segment) -> files.Stored:
    return files.read(client.config, file)


@router.put("/files/{file}")
def save_flow_file(client: Connected, file: Segment, body: Saving) -> files.Stored:
    """A flow with problems can be saved, unless it names a file that is no flow, or a host that is not allowed."""
    guards.guard(client.config, file, body.text)
    return files.write(client.config, file, body.text, body.revision)


@router.post("/edit")
def edit_draft(site: Served, body: Editing) -> Draft:
    """Apply the edits, if there are any, and check the result. Nothing is saved."""
    return checking.check(site.client.config, body.file, edited(body.text, body.file, body.edits), site.redactor)


@router.post("/scope")
def values_in_scope(client: Connected, body: Looking) -> list[scope.InScope]:
    """What an expression at this place may read."""
    return scope.values_at(client.config, body.file, body.text, tuple(body.place))


@router.post("/reads")
def values_read(client: Connected, body: Trying) -> dict[str, Any]:
    """A JSON Schema of the `values` that a node needs in order to run alone."""
    return scope.read_by(client.config, body.file, body.text, tuple(body.node))


@router.post("/run", status_code=201, dependencies=STARTER)
async def run_draft(client: Connected, caller: Caller, body: Running) -> Run:
    """A real run, of the draft as it is."""
    program = await asyncio.to_thread(guards.program_of, client.config, body.file, body.text)
    return await client.start(program, body.inputs, by=caller.name)


@router.post("/try", dependencies=STARTER)
async def try_node(site: Served, body: Trying) -> trying.Tried:
    """Run one node alone. Models and reads are real; writes are withheld."""
    config = site.client.config
    program = await asyncio.to_thread(trying.program_for, config, body.file, body.text, body.node)
    return await trying.try_node(config, program, body.node, body.values)


@router.post("/describe")
async def draft_from_words(site: Served, body: Describing) -> Draft:
    """Have a model write or change the draft. What comes back has passed the checker."""
    config = site.client.config
    files.path_of(config, body.file)
    text = await drafting.write_flow(config, body.file, body.text, body.words, body.model, site.redactor)
    return await asyncio.to_thread(checking.check, config, body.file, text, site.redactor)
