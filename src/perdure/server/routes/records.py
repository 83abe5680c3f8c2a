"""The audit trail, and removing old runs."""

from datetime import timedelta
from typing import Annotated

from fastapi import APIRouter, Depends, Response
from pydantic import Field

from perdure.core.durations import Duration
from perdure.errors import PerdureError
from perdure.server.context import Body, Connected, Moment, needs
from perdure.starter.audit import Entry, as_csv
from perdure.starter.pruning import Pruned
from perdure.store import runs

ROLE = "view"
MOST_RUNS = 10_000
router = APIRouter()


class Prune(Body):
    older_than: Annotated[Duration, Field(le=100 * 365 * 86400)]
    flow: str | None = None
    dry_run: bool = False


async def _trail(
    client: Connected, run: str | None = None, since: Moment | None = None, until: Moment | None = None
) -> list[Entry]:
    if run is None and await runs.exceed(client.connection.database, client.task_queue, MOST_RUNS, since, until):
        raise PerdureError("too_large", f"That time holds over {MOST_RUNS:,} runs. Narrow it with 'since' and 'until'.")
    return await client.audit(run, since=since, until=until)


Trail = Annotated[list[Entry], Depends(_trail)]


@router.get("/audit")
async def get_audit(trail: Trail) -> list[Entry]:
    """Who did what, in one run or in all, the oldest first."""
    return trail


@router.get("/audit.csv", response_class=Response, responses={200: {"content": {"text/csv": {}}}})
async def get_audit_csv(trail: Trail) -> Response:
    """No cell can run as a formula."""
    return Response(as_csv(trail), 200, {"Content-Disposition": 'attachment; filename="audit.csv"'}, "text/csv")


@router.post("/prune", dependencies=[needs("admin")])
async def prune_runs(client: Connected, body: Prune) -> Pruned:
    """Removes finished runs, with their audit trail. The dashboard's figures stay."""
    return await client.prune(timedelta(seconds=body.older_than), flow=body.flow, dry_run=body.dry_run)
