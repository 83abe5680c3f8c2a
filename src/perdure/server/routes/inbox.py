"""What runs need from people, and what people decide."""

from typing import Any, Literal

from fastapi import APIRouter
from pydantic import BaseModel, Field

from perdure.core.requests import person
from perdure.errors import InvalidError, PerdureError
from perdure.server.context import Body, Caller, Connected, Limit, Segment
from perdure.starter import deciding
from perdure.starter.views import Effect, Receipt, Request, foreseen_effects, view_request
from perdure.store import log

ROLE = "view"
router = APIRouter()


class Decision(Body):
    """It has no `by`: the token says who decides."""

    decision: Literal["approved", "rejected", "answered", "done", "again", "fail", "raised", "stop"]
    request: str | None = Field(None, max_length=10_000, description="It can be left out when only one is open.")
    comment: str | None = Field(None, max_length=10_000)
    data: Any = Field(None, description="An approval's fields to edit, an answer, a write's result or a new budget.")
    revision: int | None = Field(None, ge=0, description="That of the data which was shown. A later edit refuses it.")


class Edit(Body):
    request: str = Field(max_length=10_000)
    data: dict[str, Any] = Field({}, description="The fields to edit.")


class RequestPage(BaseModel):
    """`next` is the `after` of the next page."""

    items: list[Request]
    next: str | None


@router.get("/inbox")
async def list_requests(client: Connected, limit: Limit = 50, after: str | None = None) -> RequestPage:
    """The oldest first."""
    last = None
    if after is not None:
        run, _, request = after.partition("\n")
        await client.connection.row(run)
        if (row := await log.find_request(client.connection.database, run, request)) is None:
            raise InvalidError("invalid_input", "'after' must be the 'next' of an earlier page.")
        last = await view_request(client.connection, row)
    found = await client.requests(limit=limit + 1, after=last)
    edge = found[limit - 1] if found[limit:] else None
    return RequestPage(items=found[:limit], next=f"{edge.run}\n{edge.id}" if edge else None)


@router.post("/runs/{run}/preview")
async def preview_effects(client: Connected, run: Segment, body: Edit) -> list[Effect]:
    """What would be called if the request were approved with this edit. It changes nothing."""
    connection = client.connection
    if (found := await log.find_request(connection.database, (await connection.row(run)).id, body.request)) is None:
        raise PerdureError("unknown_request", f"Run '{run}' has no request '{body.request[:200]}'.")
    resolver = connection.resolver(found.lineage)
    shown = await resolver.resolve(found.request.shown())
    data = shown | body.data if isinstance(shown, dict) else shown
    return [Effect.model_validate(effect) for effect in await foreseen_effects(resolver, found.context, data)]


@router.post("/runs/{run}/decisions")
async def decide(client: Connected, caller: Caller, run: Segment, body: Decision) -> Receipt:
    """An approval needs `approve`. So does a question, unless the caller started the run and has `start`.

    A write of unknown outcome, a failed undo and a spent budget need `admin`. The receipt says whether it counted.
    """
    connection = client.connection
    row = await connection.row(run)
    if body.request is None:
        found = await deciding.choose_request(connection, row, body.decision)
    else:
        found = await log.find_request(connection.database, row.id, body.request)
    if found is None:
        caller.require("approve", "Deciding")
        # It is not sent: by the time it came, a request of a kind that the caller may not decide could be open.
        raise PerdureError("not_open", f"Run '{row.id}' is {row.status}, and has no such request.")
    own = caller.has("start") and person(caller.name) in map(person, row.origin.starters)
    if found.request.kind in ("write", "undo", "budget"):
        caller.require("admin", "Deciding on a write or a budget")
    elif found.request.kind == "approval" or not own:
        caller.require("approve", "Deciding")
    said = body.model_dump(include={"comment", "data", "revision"})
    return await client.decide(run, body.decision, found.request.id, by=caller.name, **said)
