"""Starting, listing and steering runs."""

from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Header, Query
from pydantic import BaseModel, Field

from perdure.core.state import Status
from perdure.errors import InvalidError
from perdure.server import catalog
from perdure.server.context import Body, Caller, Connected, Limit, Segment, needs
from perdure.starter import forking
from perdure.starter.views import Receipt, Run

ROLE = "view"
router = APIRouter(prefix="/runs")
STARTER = [needs("start")]

Key = Annotated[
    str | None, Header(alias="Idempotency-Key", description="The same key counts once. It becomes a new run's id.")
]
Wait = Annotated[float, Query(ge=0, le=300, description="Seconds to wait for the run to end or to need a person.")]


class NewRun(Body):
    flow: str
    inputs: dict[str, Any] = {}
    id: str | None = Field(None, description="The same as the header Idempotency-Key.")
    session: str | None = None
    user: str | None = None
    draft: bool = Field(False, description="Run the flow's file, though a version is deployed. It needs `edit`.")


class Fork(Body):
    set: dict[str, Any] = Field({}, description="Results to use in place of those of these steps.")
    rerun: list[str] = Field([], max_length=1000)
    inputs: dict[str, Any] = {}
    flow: str | None = Field(None, description="Run this flow's file in place of the run's own version.")
    id: str | None = None


class Sent(Body):
    name: str
    data: Any = None
    id: str | None = Field(None, description="The same id counts once.")


class RunPage(BaseModel):
    """`next` is the `before` of the next page."""

    items: list[Run]
    next: str | None


class RunDetail(Run):
    inputs: dict[str, Any]
    started_by: list[str]
    first_seq: int = Field(description="The length of the log when the current try began.")
    seq: int


def _one_id(written: str | None, key: str | None) -> str | None:
    if None not in (written, key) and written != key:
        raise InvalidError("invalid_input", "The body's 'id' and the header Idempotency-Key differ. Give one.")
    return key if written is None else written


async def settled(client: Connected, run: Run | str, wait: float) -> Run:
    if wait:
        with suppress(TimeoutError):
            return await client.wait(run, timeout=wait)
    return await client.get(run) if wait or isinstance(run, str) else run


@router.post("", status_code=201, dependencies=STARTER)
async def start_run(client: Connected, caller: Caller, body: NewRun, key: Key = None, wait: Wait = 0) -> Run:
    if body.draft:
        caller.require("edit", "Running a draft")
    flow = await (catalog.load_file if body.draft else catalog.known)(client, body.flow)
    run = await client.start(
        flow, body.inputs, id=_one_id(body.id, key), session=body.session, user=body.user, by=caller.name
    )
    return await settled(client, run, wait)


@router.get("")
async def list_runs(
    client: Connected,
    flow: str | None = None,
    status: Status | None = None,
    limit: Limit = 50,
    before: str | None = None,
) -> RunPage:
    """The newest first."""
    found = await client.runs(flow=flow, status=status, limit=limit + 1, before=before)
    return RunPage(items=found[:limit], next=found[limit - 1].id if found[limit:] else None)


@router.get("/{run}")
async def get_run(client: Connected, run: Segment, wait: Wait = 0) -> RunDetail:
    view, row = await settled(client, run, wait), await client.connection.row(run)
    origin = row.origin
    inputs = await client.connection.resolver(origin.lineage).resolve(origin.inputs)
    return RunDetail(**dict(view), inputs=inputs, started_by=origin.starters, first_seq=origin.first_seq, seq=row.seq)


@router.post("/{run}/cancel", status_code=202, dependencies=STARTER)
async def cancel_run(client: Connected, caller: Caller, run: Segment) -> Run:
    await client.cancel(run, by=caller.name)
    return await client.get(run)


@router.post("/{run}/pause", status_code=202, dependencies=STARTER)
async def pause_run(client: Connected, caller: Caller, run: Segment) -> Run:
    await client.pause(run, by=caller.name)
    return await client.get(run)


@router.post("/{run}/resume", status_code=202, dependencies=STARTER)
async def resume_run(client: Connected, caller: Caller, run: Segment) -> Run:
    await client.resume(run, by=caller.name)
    return await client.get(run)


@router.post("/{run}/retry", dependencies=STARTER)
async def retry_run(client: Connected, caller: Caller, run: Segment, wait: Wait = 0) -> Run:
    return await settled(client, await client.retry(run, by=caller.name), wait)


@router.post("/{run}/fork", status_code=201, dependencies=[*STARTER, needs("edit")])
async def fork_run(client: Connected, caller: Caller, run: Segment, body: Fork, key: Key = None, wait: Wait = 0) -> Run:
    """Needs `edit` too, since a fork can replace the result of any check that the flow makes."""
    program = None if body.flow is None else await catalog.load_file(client, body.flow)
    row = await forking.fork(
        *(client.connection, await client.connection.row(run)),
        results=body.set,
        rerun=body.rerun,
        inputs=body.inputs,
        program=program,
        run=_one_id(body.id, key),
        by=caller.name,
    )
    return await settled(client, row.id, wait)


@router.post("/{run}/events", dependencies=STARTER)
async def send_event(client: Connected, caller: Caller, run: Segment, body: Sent) -> Receipt:
    """An event for a `wait` node."""
    return await client.send(run, body.name, body.data, id=body.id, by=caller.name)
