"""The audit trail, and removing old runs."""

from datetime import timedelta
from typing import Annotated

from fastapi import APIRouter, Response
from pydantic import AwareDatetime, Field

from perdure.core.durations import Duration
from perdure.server.context import Body, Connected, needs
from perdure.starter.audit import Entry, as_csv
from perdure.starter.pruning import Pruned

ROLE = "view"
router = APIRouter()


class Prune(Body):
    older_than: Annotated[Duration, Field(le=100 * 365 * 86400)]
    flow: str | None = None
    dry_run: bool = False


@router.get("/audit")
async def get_audit(
    client: Connected, run: str | None = None, since: AwareDatetime | None = None, until: AwareDatetime | None = None
) -> list[Entry]:
    """Who did what, in one run or in all, the oldest first."""
    return await client.audit(run, since=since, until=until)


@router.get("/audit.csv", response_class=Response, responses={200: {"content": {"text/csv": {}}}})
async def get_audit_csv(
    client: Connected, run: str | None = None, since: AwareDatetime | None = None, until: AwareDatetime | None = None
) -> Response:
    """No cell can run as a formula."""
    content = as_csv(await client.audit(run, since=since, until=until))
    return Response(content, 200, {"Content-Disposition": 'attachment; filename="audit.csv"'}, "text/csv")


@router.post("/prune", dependencies=[needs("admin")])
async def prune_runs(client: Connected, body: Prune) -> Pruned:
    """Removes finished runs, with their audit trail. The dashboard's figures stay."""
    return await client.prune(timedelta(seconds=body.older_than), flow=body.flow, dry_run=body.dry_run)
