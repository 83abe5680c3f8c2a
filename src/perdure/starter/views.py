"""Runs and requests as users see them."""

from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import BaseModel

from perdure.core.requests import CHOICES, RequestKind
from perdure.core.resolve import Resolver
from perdure.core.state import Status
from perdure.core.usage import Usage as Spent
from perdure.core.values import Value, inline
from perdure.errors import PerdureError
from perdure.starter.connection import Connection
from perdure.store import log
from perdure.store.runs import OPEN, RunRow


class Usage(BaseModel):
    """`cost` is in US dollars, and None when any price is unknown. `calls` counts model calls."""

    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    calls: int = 0

    @classmethod
    def of(cls, spent: Spent) -> Usage:
        return cls(
            input_tokens=spent.input_tokens, output_tokens=spent.output_tokens, cost=spent.cost, calls=spent.calls
        )


class Trouble(BaseModel):
    """An error or a warning."""

    node: str | None = None
    code: str
    message: str


class Vote(BaseModel):
    by: str
    comment: str
    at: datetime


class Effect(BaseModel):
    """A call that an approval lets through. An argument that is not known yet is shown as its expression."""

    node: str
    does: str
    args: dict[str, Any]


class Passed(BaseModel):
    """A step on the way to a request, with the start of its result."""

    step: str
    exits: list[str]
    result: str


class Request(BaseModel):
    """Something that a run needs from a person."""

    id: str
    run: str
    flow: str
    node: str
    kind: RequestKind
    title: str
    data: Any
    choices: list[str]
    accepts: dict[str, Any] | None
    """The JSON Schema of a decision's data."""
    approvers: list[str]
    quorum: int
    votes: list[Vote]
    revision: int
    opened_at: datetime
    deadline: datetime | None
    effects: list[Effect]
    trail: list[Passed]


class Run(BaseModel):
    id: str
    flow: str
    version: str
    status: Status
    outputs: dict[str, Any]
    error: Trouble | None
    waiting: list[Request]
    warnings: list[Trouble]
    skipped: dict[str, str]
    usage: Usage
    attempt: int
    paused: bool
    awaiting: list[str]
    """The outside events that it waits for."""
    due_at: datetime | None
    """When its next timer fires."""
    started_at: datetime
    updated_at: datetime
    session: str | None
    user: str | None
    forked_from: str | None

    @property
    def is_over(self) -> bool:
        return self.status not in OPEN


class Receipt(BaseModel):
    """What became of a decision or an event. A queued one is stored, and is judged when a worker takes it."""

    status: Literal["counted", "refused", "queued"]
    run: str
    request: str | None = None
    code: str | None = None
    reason: str | None = None


def moment(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)


async def view_runs(connection: Connection, rows: list[RunRow]) -> list[Run]:
    waiting: dict[str, list[Request]] = {row.id: [] for row in rows}
    stuck: dict[str, list[Trouble]] = {row.id: [] for row in rows}
    if still_open := [row.id for row in rows if row.status in OPEN and row.seq]:
        for found in await log.open_requests(connection.database, still_open):
            waiting[found.run].append(await view_request(connection, found))
            if why := found.request.shortfall(connection.config.groups):
                message = f"{why} Add people to its group, or cancel the run."
                stuck[found.run].append(Trouble(node=found.request.step, code="too_few_approvers", message=message))
    return [await _view_run(connection, row, waiting[row.id], stuck[row.id]) for row in rows]


async def _view_run(connection: Connection, row: RunRow, waiting: list[Request], stuck: list[Trouble]) -> Run:
    summary, origin = row.summary, row.origin
    return Run.model_validate(
        {name: getattr(row, name) for name in ("id", "flow", "version", "status", "started_at", "updated_at")}
        | {name: getattr(summary, name) for name in ("skipped", "paused", "awaiting")}
        | {name: getattr(origin, name) for name in ("attempt", "session", "user", "forked_from")}
        | {
            "outputs": await connection.resolver(origin.lineage).resolve(summary.outputs or inline({})),
            "error": summary.error and summary.error.as_json(),
            "waiting": waiting,
            "warnings": [*summary.warnings, *stuck],
            "usage": Usage.of(summary.carried.usage),
            "due_at": moment(summary.due),
        }
    )


async def view_request(connection: Connection, row: log.RequestRow) -> Request:
    request, resolver = row.request, connection.resolver(row.lineage)
    data = await resolver.resolve(request.shown())
    effects = await foreseen_effects(resolver, row.context, data)
    return Request.model_validate(
        request.model_dump(include={"id", "kind", "title", "accepts", "quorum", "votes", "revision"})
        | request.audience()
        | {"run": row.run, "flow": row.flow, "node": request.step, "data": data, "choices": CHOICES[request.kind]}
        | {"opened_at": moment(request.opened_at), "effects": effects, "trail": row.context.get("trail", [])}
    )


async def foreseen_effects(resolver: Resolver, context: dict[str, Any], data: Any) -> list[dict[str, Any]]:
    """What would be called if the request were approved with this data."""
    approved = {context.get("node", ""): inline({"decision": "approved", "data": data})}
    return [
        {**effect, "args": {name: await _foresee(resolver, value, approved) for name, value in effect["args"].items()}}
        for effect in context.get("effects", [])
    ]


async def _foresee(resolver: Resolver, value: Value, approved: dict[str, Value]) -> Any:
    try:
        return await resolver.resolve({**value, "with": value["with"] | approved} if "with" in value else value)
    except PerdureError:
        # It reads something that only the decision will give, such as who made it.
        return value.get("render")
