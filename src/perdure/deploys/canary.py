"""A canary's runs beside the current version's, and whether they are worse by more than chance."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean, variance

from perdure.core.run import Event
from perdure.releases.views import Canary, Figures, Watch
from perdure.starter.connection import Connection
from perdure.store import samples, trail
from perdure.store.releases import Standing
from perdure.store.runs import RunRow

MOST_RUNS = 500
CHANCE = 0.002
"""Strict, because the watcher looks again and again, at four things."""
NOISE_SECONDS = 1.0
_KINDS = ["run_started", "run_ended", "request_opened", "request_closed", "listening", "paused", "resumed"]
_STEP_ENDS = ["step_finished", "step_failed", "step_stopped"]


@dataclass(frozen=True)
class Sample:
    """One run. `rejected` is None if nobody decided an approval in it."""

    status: str
    rejected: bool | None = None
    cost: float | None = None
    tokens: int = 0
    seconds: float = 0


async def measure(connection: Connection, flow: str, standing: Standing) -> Canary | None:
    if standing.canary is None or standing.canary_since is None:
        return None
    watch, since = Watch.model_validate_json(standing.watch or "{}"), standing.canary_since
    where = connection.database, connection.queue, flow
    new = await samples.at_rest(*where, standing.canary, MOST_RUNS, since)
    # Runs of the same hours share their outages. Older ones only make up for too few.
    old = await samples.at_rest(*where, standing.current, MOST_RUNS, since)
    if len(old) < watch.min_runs:
        old = await samples.at_rest(*where, standing.current, max(watch.min_runs, len(new)))
    ours, theirs = await _samples(connection, new), await _samples(connection, old)
    enough = min(len(ours), len(theirs)) >= watch.min_runs
    reasons = list(worse(ours, theirs, watch)) if enough else []
    return Canary(
        version=standing.canary,
        percent=standing.percent,
        since=since,
        watch=watch,
        figures=_figures(standing.canary, ours),
        current=_figures(standing.current, theirs),
        verdict="worse" if reasons else "no_worse" if enough else "too_few",
        reasons=reasons,
    )


async def _samples(connection: Connection, rows: Sequence[RunRow]) -> list[Sample]:
    events = await trail.read(connection.database, [row.id for row in rows], _KINDS)
    if listened := [row.id for row in rows if any(event["kind"] == "listening" for event in events[row.id])]:
        events |= await trail.read(connection.database, listened, _KINDS + _STEP_ENDS)
    return [
        _sample(row, [event for event in events[row.id] if event["seq"] and not event["superseded"]]) for row in rows
    ]


def _sample(row: RunRow, events: list[Event]) -> Sample:
    usage = row.summary.carried.usage
    outcomes = {event["outcome"] for event in events if event["kind"] == "request_closed"} & {"approved", "rejected"}
    rejected = "rejected" in outcomes if outcomes else None
    return Sample(row.status, rejected, usage.cost, usage.tokens, working_seconds(events))


def working_seconds(events: Sequence[Event]) -> float:
    """The time of a run's tries in which it waited for no person and no event."""
    seconds, last, waits = 0.0, 0.0, {"start"}
    for event in events:
        seconds += 0 if waits else event["at"] - last
        last = event["at"]
        match event["kind"]:
            case "run_started":
                waits = set()
            case "run_ended":
                waits = {"start"}
            case "request_opened":
                waits.add(f"request {event['request']}")
            case "request_closed":
                waits.discard(f"request {event['request']}")
            case "listening":
                waits.add(f"step {event['step']}")
            case "paused":
                waits.add("pause")
            case "resumed":
                waits.discard("pause")
            case _:
                waits.discard(f"step {event.get('step')}")
    return seconds


def _completed(runs: Sequence[Sample], measure: str) -> list[float]:
    """Empty if the measure is unknown for any of them."""
    values = [getattr(run, measure) for run in runs if run.status == "completed"]
    return [] if None in values else values


def _figures(version: str, runs: Sequence[Sample]) -> Figures:
    means = {
        name: fmean(values) if (values := _completed(runs, name)) else None for name in ("cost", "tokens", "seconds")
    }
    return Figures(
        version=version,
        runs=len(runs),
        failed=sum(run.status == "failed" for run in runs),
        completed=sum(run.status == "completed" for run in runs),
        decided=sum(run.rejected is not None for run in runs),
        rejected=sum(run.rejected is True for run in runs),
        **means,
    )


def worse(canary: Sequence[Sample], current: Sequence[Sample], watch: Watch) -> Iterator[str]:
    """A sentence for each way in which the canary is."""
    new, old = _figures("", canary), _figures("", current)
    if _more_often(new.failed, new.runs, old.failed, old.runs):
        yield f"{new.failed} of its {new.runs} runs failed, against {old.failed} of {old.runs}."
    if _more_often(new.rejected, new.decided, old.rejected, old.decided):
        yield f"People rejected {new.rejected} of its {new.decided} runs, against {old.rejected} of {old.decided}."

    def higher(measure: str, times: float, margin: float = 0) -> bool:
        ours, theirs = _completed(canary, measure), _completed(current, measure)
        return min(len(ours), len(theirs)) >= watch.min_runs and _higher(ours, [one * times + margin for one in theirs])

    if higher("cost", watch.cost):
        yield f"A run costs ${new.cost:.4f}, against ${old.cost:.4f}."
    elif None in (new.cost, old.cost) and higher("tokens", watch.cost):
        yield f"A run uses {new.tokens:,.0f} tokens, against {old.tokens:,.0f}."
    if higher("seconds", watch.time, NOISE_SECONDS):
        yield f"A run works for {new.seconds:.1f} s, against {old.seconds:.1f} s."


def _more_often(hits: int, tries: int, other_hits: int, other_tries: int) -> bool:
    """Fisher's exact test, one-sided."""
    total = hits + other_hits
    ways = sum(math.comb(tries, ours) * math.comb(other_tries, total - ours) for ours in range(hits, total + 1))
    return ways / math.comb(tries + other_tries, total) < CHANCE


def _higher(ours: Sequence[float], theirs: Sequence[float]) -> bool:
    """Whether our mean is above theirs by more than its standard error explains."""
    error = math.sqrt(variance(ours) / len(ours) + variance(theirs) / len(theirs))
    return fmean(ours) - fmean(theirs) > NormalDist().inv_cdf(1 - CHANCE) * error + 1e-9
