"""Starting flows at set times."""

from datetime import UTC, datetime

from fastapi import APIRouter
from pydantic import Field

from perdure.server import catalog
from perdure.server.context import Body, Caller, Connected, Moment, Segment, needs
from perdure.starter.schedules import Scheduled
from perdure.starter.timetable import Schedule

ROLE = "view"
router = APIRouter(prefix="/schedules")
EDITOR = [needs("edit")]
STARTER = [needs("start")]


class NewSchedule(Schedule, defer_build=False):
    """`flow` is a name, and never a path."""


class Backfill(Body):
    since: Moment
    until: Moment | None = Field(None, description="The default is now.")


@router.get("")
async def list_schedules(client: Connected) -> list[Scheduled]:
    return await client.schedules.all()


@router.post("", dependencies=[*EDITOR, *STARTER])
async def apply_schedules(client: Connected, caller: Caller) -> list[Scheduled]:
    """Sets those that workflows/schedules.toml declares."""
    return await client.schedules.apply(by=caller.name)


@router.get("/{name}")
async def get_schedule(client: Connected, name: Segment) -> Scheduled:
    return await client.schedules.get(name)


@router.put("/{name}", dependencies=[*EDITOR, *STARTER])
async def set_schedule(client: Connected, caller: Caller, name: Segment, body: NewSchedule) -> Scheduled:
    await catalog.known(client, body.flow)
    return await client.schedules.set(name, body, by=caller.name)


@router.delete("/{name}", status_code=204, dependencies=EDITOR)
async def remove_schedule(client: Connected, name: Segment) -> None:
    await client.schedules.remove(name)


@router.post("/{name}/pause", dependencies=EDITOR)
async def pause_schedule(client: Connected, caller: Caller, name: Segment) -> Scheduled:
    await client.schedules.pause(name, by=caller.name)
    return await client.schedules.get(name)


@router.post("/{name}/resume", dependencies=EDITOR)
async def resume_schedule(client: Connected, caller: Caller, name: Segment) -> Scheduled:
    await client.schedules.resume(name, by=caller.name)
    return await client.schedules.get(name)


@router.post("/{name}/trigger", status_code=202, dependencies=STARTER)
async def trigger_schedule(client: Connected, name: Segment) -> Scheduled:
    await client.schedules.trigger(name)
    return await client.schedules.get(name)


@router.post("/{name}/backfill", status_code=202, dependencies=STARTER)
async def backfill_schedule(client: Connected, name: Segment, body: Backfill) -> list[datetime]:
    return await client.schedules.backfill(name, body.since, body.until or datetime.now(UTC))
