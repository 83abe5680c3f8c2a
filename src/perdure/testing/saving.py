"""Makes a case of a real run, and brings a saved case up to date."""

from datetime import UTC, datetime
from typing import Any

from perdure.core.flow import Program
from perdure.errors import PerdureError
from perdure.releases import replaying
from perdure.releases.offline import SETTLED
from perdure.releases.outside import Outside
from perdure.releases.recording import Recording
from perdure.releases.trace import Trace
from perdure.testing.cases import Case
from perdure.testing.running import play, run_case


async def case_of(recording: Recording, outside: Outside) -> Case:
    """A case that passes on the version that made the run."""
    trace, origin = await replaying.replay(recording), recording.origin
    if trace.status == "cancelled":
        raise PerdureError("not_saved", f"Run '{recording.id}' was cancelled, which a case can't describe.")
    times = {"started_at": origin.started_at, "scheduled_at": origin.scheduled_at}
    about = {name: datetime.fromtimestamp(at, UTC).isoformat() for name, at in times.items() if at}
    decisions = {
        asked.name: [
            {k: v for k, v in said.body.items() if k != "id"} for said in asked.said if said.body["decision"] != SETTLED
        ]
        + ["expired"] * (asked.outcome == "expired")
        for asked in trace.requests.values()
        if asked.request.kind not in ("write", "undo")
    }
    events = [
        {"name": event["name"], "data": await trace.data(event["data"])}
        for event in recording.events
        if event["kind"] == "event" and "refused" not in event
    ]
    # Which of the steps beside a failing one still finished was a matter of timing.
    path = [] if trace.status == "failed" else trace.path
    case = Case.model_validate(
        {
            "description": f"Saved from run {recording.id}.",
            "inputs": await trace.data(origin.inputs),
            "run": origin.model_dump(include={"id", "session", "user"})
            | about
            | {"history": await trace.data(origin.history)},
            "given": {step: await trace.data(value) for step, value in origin.overrides.items()},
            "decisions": {name: said for name, said in decisions.items() if said},
            "events": events,
            "expect": {"status": trace.status, "path": path, "outputs": trace.outputs or {}}
            | {"error": trace.error and trace.error.node},
            **await _answers(trace, recording),
        }
    )
    if faults := (await run_case(recording.program, case, outside, recording.id)).faults:
        raise PerdureError("not_saved", f"Run '{recording.id}' does not come out the same as a case. {faults[0]}")
    return case


async def _answers(trace: Trace, recording: Recording | None = None) -> dict[str, dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {"replies": {}, "failures": {}, "usage": {}, "requests": {}}
    for name, made in trace.last_calls.items():
        outcome = made.outcome
        # These are worked out anew each time, so that a case notices a change in them.
        if made.kind in ("code", "match") or (made.kind == "signatures" and "mcp:" not in str(made.request)):
            continue
        if outcome.error:
            raw = await trace.data(outcome.error.raw)
            found["failures"][name] = {"message": outcome.error.message, "code": outcome.error.code, "raw": raw}
        elif outcome.value is not None:
            found["replies"][name] = await trace.data(outcome.value)
        else:
            continue
        found["requests"][name] = made.request
        # A reused reply cost this run nothing, but the journal knows its price.
        first = recording.results.get(made.key) if recording else None
        if (usage := (first.outcome if first else outcome).usage).calls:
            found["usage"][name] = usage
    return found


async def refreshed(program: Program, case: Case, outside: Outside) -> Case:
    """The case with the requests that the flow makes now; if live, with new replies too. It expects what it did."""
    now = await _answers(await play(program, case, outside))
    written = case.model_dump()
    if outside.live:
        written["failures"] = {name: one for name, one in written["failures"].items() if name not in now["replies"]}
        written |= {part: written[part] | now[part] for part in ("replies", "usage")}
    return Case.model_validate(written | {"requests": now["requests"]})
