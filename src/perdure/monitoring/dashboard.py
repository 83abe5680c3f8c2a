"""The stored sums, grouped for people."""

from collections import defaultdict
from datetime import UTC, date, datetime, time, timedelta

from pydantic import BaseModel, Field

from perdure.core.plain import decode
from perdure.monitoring.counts import Confidence, Counts, Figure
from perdure.starter.connection import Connection
from perdure.store import feedback, figures


class RunFigure(Figure):
    """`up` and `down` count users' feedback."""

    up: int
    down: int


class DayFigure(Figure):
    day: date


class FlowFigure(RunFigure):
    flow: str


class VersionFigure(FlowFigure):
    version: str
    last_day: date


class NodeFigure(Figure):
    node: str
    type: str
    confidence: Confidence | None = Field(description="Set for a `classify`.")


class Dashboard(BaseModel):
    """Runs count on the day, in UTC, on which they started. `nodes` is filled only for one flow."""

    total: RunFigure
    running: int
    waiting: int
    days: list[DayFigure]
    flows: list[FlowFigure]
    versions: list[VersionFigure]
    nodes: list[NodeFigure]


async def read(
    connection: Connection, *, flow: str | None = None, version: str | None = None, days: int = 30
) -> Dashboard:
    database, queue = connection.database, connection.queue
    first = datetime.now(UTC).date() - timedelta(days=days - 1)
    by_day: dict[date, Counts] = defaultdict(Counts)
    by_version: dict[tuple[str, str], Counts] = defaultdict(Counts)
    by_node: dict[str, Counts] = defaultdict(Counts)
    last_days: dict[tuple[str, str], date] = {}
    for name, day, its_version, node, encoded in await figures.since(database, queue, first, flow):
        if version in (None, its_version):
            counts, key = decode(encoded), (name, its_version)
            for group in [by_node[node]] if node else [by_day[day], by_version[key]]:
                group.add(counts)
            last_days[key] = max(day, last_days.get(key, day))
    for name, its_version, rating, count in await feedback.ratings(
        database, queue, datetime.combine(first, time(), UTC)
    ):
        if flow in (None, name) and version in (None, its_version):
            by_version[name, its_version][rating] += count
    total, by_flow = Counts(), defaultdict[str, Counts](Counts)
    for (name, _), counts in by_version.items():
        total.add(counts)
        by_flow[name].add(counts)
    still_open = await figures.open_runs(database, queue, flow, version)
    versions = [
        VersionFigure(**dict(_rated(counts)), flow=key[0], version=key[1], last_day=last_days.get(key, first))
        for key, counts in by_version.items()
    ]
    flows = [FlowFigure(**dict(_rated(counts)), flow=name) for name, counts in by_flow.items()]
    return Dashboard(
        total=_rated(total),
        running=still_open.get("running", 0),
        waiting=still_open.get("waiting", 0),
        days=[DayFigure(**dict(by_day[day].figure()), day=day) for day in (first + timedelta(n) for n in range(days))],
        flows=sorted(flows, key=lambda one: (-one.count, one.flow)),
        versions=sorted(versions, key=lambda one: (one.last_day, one.count), reverse=True),
        nodes=[
            NodeFigure(**dict(counts.figure()), node=node, type=counts.type(), confidence=counts.confidence())
            for node, counts in sorted(by_node.items())
        ],
    )


def _rated(counts: Counts) -> RunFigure:
    return RunFigure(**dict(counts.figure()), up=int(counts["up"]), down=int(counts["down"]))
