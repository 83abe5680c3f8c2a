"""What happened in a run: its events by page or as a stream, and each step up close."""

from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Header, Query, Response
from pydantic import BaseModel, Field

from perdure.core.values import fields
from perdure.errors import PerdureError
from perdure.releases.inspecting import view_call
from perdure.releases.trace import StepStatus, passages
from perdure.server.context import Caller, Connected, Segment, Served
from perdure.server.feed import INTERNAL, Brief, Position
from perdure.server.streams import EVENT_STREAM, Events, Streaming
from perdure.starter.views import Trouble, Usage, moment
from perdure.starter.watching import Update, as_update
from perdure.store import log, progress, steps

ROLE = "view"
router = APIRouter(prefix="/runs/{run}")

After = Annotated[
    int | None, Query(ge=0, le=10**14, description="A `seq`. The default is where the current try began.")
]


class Feed(BaseModel):
    """`next` is the `after` of the next page, or of the stream once there is no `more`."""

    items: list[Brief]
    next: int
    more: bool


class Step(BaseModel):
    """`retries` are the failed attempts of the last minutes. `events` has its calls' replies and its requests."""

    step: str
    type: str | None
    status: StepStatus
    started_at: datetime | None
    ended_at: datetime | None
    exits: list[str]
    result: Any
    error: Trouble | None
    why: str | None = Field(description="Why it was skipped.")
    attempts: int
    reused: bool
    substituted: bool
    usage: Usage
    retries: list[Brief]
    events: list[Update]


class Call(BaseModel):
    """A model's `request` holds the `messages` that were sent."""

    id: str
    kind: str
    request: Any
    reply: Any
    error: str | None


class StepInput(BaseModel):
    """`reads` holds what the node's expressions name. `total` counts its calls, of which this is a page."""

    reads: dict[str, Any]
    calls: list[Call]
    total: int


@router.get("/events", response_model_exclude_none=True)
async def list_events(
    client: Connected, run: Segment, after: After = None, limit: Annotated[int, Query(ge=1, le=5000)] = 2000
) -> Feed:
    row = await client.connection.row(run)
    after = row.origin.first_seq if after is None else after
    events = await log.read(client.connection.database, run, after, limit)
    items = [Brief.of(event) for event in events if event["kind"] not in INTERNAL]
    return Feed(items=items, next=events[-1]["seq"] if events else after, more=len(events) == limit)


@router.get("/stream", response_class=Response, responses=EVENT_STREAM)
async def stream_events(
    client: Connected,
    caller: Caller,
    streams: Streaming,
    run: Segment,
    after: After = None,
    to_end: Annotated[bool, Query(description="Go on while the run waits for a person.")] = True,
    last_event_id: Annotated[str | None, Header(max_length=2000)] = None,
) -> Response:
    """The events so far, then those that happen, with models' text. The last is named `end`, and holds the run."""
    row = await client.connection.row(run)
    position = Position(last_event_id or str(row.origin.first_seq if after is None else after))

    async def events() -> Events:
        async for update in client.watch(run, after=position.seq, to_end=to_end):
            for piece in position.advance(update):
                yield {"id": str(position), "data": Brief.of_update(piece).model_dump_json(exclude_none=True)}
        yield {"event": "end", "data": (await client.get(run)).model_dump_json()}

    return streams.respond(caller, events())


@router.get("/steps/{step}")
async def get_step(client: Connected, run: Segment, step: Segment) -> Step:
    connection = client.connection
    row = await connection.row(run)
    events = await steps.events_of(connection.database, row, step)
    if (passage := passages(events).get(step)) is None:
        raise PerdureError("unknown_step", f"Run '{run}' has no step '{step[:200]}'.")
    last = Brief.of(next(event for event in reversed(events) if event["kind"] in steps.MARKS))
    notes = [note for _, note in await progress.after(connection.database, run, 0)]
    resolver = connection.resolver(row.origin.lineage)
    return Step(
        **{name: getattr(last, name) for name in ("type", "error", "why")},
        step=step,
        status=passage.status,
        started_at=moment(last.since or last.at),
        ended_at=None if passage.status == "open" else moment(last.at),
        exits=list(passage.exits),
        result=None if passage.result is None else await resolver.resolve(passage.result),
        attempts=last.attempts or 0,
        reused=bool(last.reused),
        substituted=bool(last.substituted),
        usage=last.usage or Usage(),
        retries=[Brief.of(note) for note in notes if note["kind"] == "retry" and note["step"] == step],
        events=[await as_update(connection, row, event) for event in events if event["kind"] not in steps.MARKS],
    )


@router.get("/steps/{step}/input")
async def get_step_input(
    site: Served,
    run: Segment,
    step: Segment,
    offset: Annotated[int, Query(ge=0)] = 0,
    limit: Annotated[int, Query(ge=1, le=100)] = 20,
) -> StepInput:
    """What it read and sent, worked out by a replay that makes no call."""
    replayed = await site.replays.of(await site.client.connection.row(run))
    trace = replayed.trace
    if step not in trace.steps:
        raise PerdureError("unknown_step", f"Run '{run}' has no step '{step[:200]}'.")
    made = [call for call in trace.calls if call.step == step]
    return StepInput(
        reads=site.redactor.data(await trace.data(fields(**replayed.reads.get(step, {})))),
        calls=[Call(**site.redactor.data(await view_call(trace, call))) for call in made[offset : offset + limit]],
        total=len(made),
    )
