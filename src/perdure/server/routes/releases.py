"""Deploying, promoting and rolling back."""

from typing import Annotated

from fastapi import APIRouter, Path
from pydantic import Field

from perdure.releases.views import Build, Change, GateReport, Release, Watch
from perdure.server import catalog
from perdure.server.context import Body, Caller, Connected, Segment, needs
from perdure.starter.views import Run

ROLE = "view"
router = APIRouter()
EDITOR = [needs("edit")]

Reason = Annotated[str | None, Field(max_length=2000)]
Percent = Annotated[int, Field(ge=1, le=99)]


class Deploy(Body):
    canary: Percent | None = Field(None, description="Give it this share of new runs, and not all.")
    accept: bool = Field(False, description="Deploy though the gate refuses. It needs `admin`.")
    reason: Reason = None
    live: bool = Field(False, description="Let the gate ask the real models what the recordings can't answer.")
    runs: int = Field(200, ge=1, le=2000, description="How many recent runs the gate replays.")
    dry_run: bool = False
    watch: Watch | None = None


class Widen(Body):
    percent: Percent


class Rollback(Body):
    to: str | None = Field(None, pattern="^[0-9a-f]{1,64}$")
    reason: Reason = None


class Move(Body):
    to: str | None = Field(None, pattern="^[0-9a-f]{1,64}$", description="The default is the current version.")


@router.get("/releases")
async def list_releases(client: Connected) -> list[Release]:
    return await client.releases.all()


@router.get("/releases/{name}")
async def get_release(client: Connected, name: Segment) -> Release:
    """Its versions and changes, and the canary beside the current version."""
    return await client.releases.get(name)


@router.get("/releases/{name}/reports/{change}")
async def get_report(client: Connected, name: Segment, change: Annotated[int, Path(ge=0, lt=2**53)]) -> GateReport:
    return await client.releases.report(name, change)


@router.get("/builds")
async def list_builds(client: Connected) -> list[Build]:
    """The builds of the workers."""
    return await client.builds.all()


@router.post("/flows/{name}/deploy", dependencies=EDITOR)
async def deploy_flow(client: Connected, caller: Caller, name: Segment, body: Deploy) -> Change:
    """Deploys the file. A refusal is an answer too: its `action` is `refused`, and its `report` says why."""
    if body.accept:
        caller.require("admin", "Overriding the gate")
    return await client.releases.deploy(catalog.flow_file(client.config, name), **dict(body), by=caller.name)


@router.post("/releases/{name}/widen", dependencies=EDITOR)
async def widen_canary(client: Connected, caller: Caller, name: Segment, body: Widen) -> Change:
    return await client.releases.widen(name, body.percent, by=caller.name)


@router.post("/releases/{name}/promote", dependencies=EDITOR)
async def promote_canary(client: Connected, caller: Caller, name: Segment) -> Change:
    return await client.releases.promote(name, by=caller.name)


@router.post("/releases/{name}/rollback", dependencies=EDITOR)
async def roll_back(client: Connected, caller: Caller, name: Segment, body: Rollback) -> Change:
    """Drops the canary, or else goes back to the version before."""
    return await client.releases.rollback(name, **dict(body), by=caller.name)


@router.post("/runs/{run}/move", dependencies=EDITOR)
async def move_run(client: Connected, caller: Caller, run: Segment, body: Move) -> Run:
    """Moves a waiting run to another deployed version."""
    return await client.releases.move(run, body.to, by=caller.name)
