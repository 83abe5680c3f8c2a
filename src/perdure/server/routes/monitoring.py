"""The dashboard: figures, users' feedback and incidents."""

from datetime import datetime
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from perdure.errors import PerdureError
from perdure.monitoring import alerts, dashboard
from perdure.server.context import Body, Caller, Connected, Limit, Segment, Served, needs
from perdure.starter.starting import check_name
from perdure.store import feedback

ROLE = "view"
router = APIRouter()

Rating = Literal["up", "down"]


class NewFeedback(Body):
    rating: Rating
    comment: str = Field("", max_length=10_000)
    user: str | None = Field(None, description="The user whom the caller speaks for. Each has one say on a run.")


class Feedback(BaseModel):
    id: int
    run: str
    flow: str
    version: str
    by: str
    user: str | None
    rating: Rating
    comment: str
    at: datetime

    @classmethod
    def of(cls, row: Any) -> Feedback:
        said = {"by": row["author"], "user": row["speaker"] or None, "comment": row["comment"].decode()}
        return cls.model_validate({**row, **said})


class FeedbackPage(BaseModel):
    """`next` is the `before` of the next page."""

    items: list[Feedback]
    next: int | None


@router.get("/figures")
async def get_figures(
    client: Connected,
    flow: str | None = None,
    version: str | None = None,
    days: Annotated[int, Query(ge=1, le=366)] = 30,
) -> dashboard.Dashboard:
    """Workers count a run a few seconds after it ends."""
    return await dashboard.read(client.connection, flow=flow, version=version, days=days)


@router.post("/runs/{run}/feedback", dependencies=[needs("start")])
async def give_feedback(site: Served, caller: Caller, run: Segment, body: NewFeedback) -> Feedback:
    """It replaces what the same caller said of this run for the same user."""
    check_name("user", body.user)
    connection = site.client.connection
    await connection.row(run)
    row = await feedback.give(
        connection.database, run, caller.name, body.user or "", body.rating, body.comment.encode()
    )
    if row is None:
        raise PerdureError("unknown_run", f"Run '{run}' has just been pruned.")
    if site.metrics:
        site.metrics.feedback(row["flow"], row["version"], body.rating)
    return Feedback.of(row)


@router.get("/feedback")
async def list_feedback(
    client: Connected,
    flow: str | None = None,
    version: str | None = None,
    run: str | None = None,
    rating: Rating | None = None,
    limit: Limit = 50,
    before: Annotated[int | None, Query(ge=0, lt=2**53)] = None,
) -> FeedbackPage:
    """The newest first."""
    wanted = {"flow": flow, "version": version, "run": run, "rating": rating}
    rows = await feedback.page(client.connection.database, client.task_queue, limit + 1, before, **wanted)
    return FeedbackPage(items=[*map(Feedback.of, rows[:limit])], next=rows[limit - 1]["id"] if rows[limit:] else None)


@router.get("/incidents")
async def list_incidents(client: Connected, limit: Limit = 50) -> list[alerts.Incident]:
    """The open ones, and then the newest."""
    return await alerts.latest(client.connection, limit)


@router.post("/alerts/{rule}/resolve", dependencies=[needs("edit")])
async def resolve_incident(client: Connected, caller: Caller, rule: Segment) -> alerts.Incident:
    """Closes the rule's open incident, and so ends its fallback."""
    return await alerts.resolve(client.connection, rule, caller.name)
