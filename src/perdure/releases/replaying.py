"""Runs a recording again: on its own version to confirm it, or on another to see what would change."""

from perdure.core.flow import Program
from perdure.core.machine import Machine, first_state
from perdure.core.resolve import Resolver, new_cache
from perdure.core.run import Event, failure_of
from perdure.core.state import Carried, Origin
from perdure.errors import InvalidError
from perdure.flows.inputs import check_inputs
from perdure.releases.comparing import Comparison, compare
from perdure.releases.offline import Watch, World, drive
from perdure.releases.recorded import Recorded, Unchanged
from perdure.releases.recording import Recording
from perdure.releases.trace import Gap, Trace, passages


async def replay(recording: Recording, watch: Watch | None = None) -> Trace:
    """The run's latest try, made again by the core from what the recording holds."""
    return await _again(recording, Recorded(recording), watch)


async def replay_against(
    recording: Recording, program: Program, otherwise: World | None = None, watch: Watch | None = None
) -> Comparison:
    """What another version would have done. `otherwise` may answer the calls that have no recorded reply."""
    recorded = Recorded(recording)
    before = await _again(recording, recorded, None)
    if faults := disagreements(recording, before):
        why = f"the recording does not replay on its own version. {faults[0]}".rstrip(".")
        return Comparison(recording.id, before, Trace(before.resolver), [], [Gap("call", "", None, why)])
    origin = recording.origin
    try:
        if program.flow.input_schema != recording.program.flow.input_schema:
            inputs = check_inputs(program.flow, await before.data(origin.inputs))
            origin = origin.model_copy(update={"inputs": await before.resolver.settle(inputs)})
    except InvalidError as error:
        after = Trace(before.resolver, "failed", error=failure_of(error))
    else:
        world = Unchanged(recorded, before, otherwise or World())
        after = await drive(program, _begin(recording, program, origin), world, before.resolver, watch)
    return await compare(recording.id, before, after)


async def _again(recording: Recording, world: Recorded, watch: Watch | None) -> Trace:
    machine = _begin(recording, recording.program, recording.origin)
    return await drive(recording.program, machine, world, Resolver(recording.blobs, new_cache()), watch)


def _begin(recording: Recording, program: Program, origin: Origin) -> Machine:
    first = next(iter(recording.latest_try), {})
    machine = Machine(program, first_state(origin, Carried(**first.get("carried", {}), seq=origin.first_seq)))
    machine.begin(first.get("at", origin.started_at))
    return machine


def disagreements(recording: Recording, trace: Trace) -> list[str]:
    """Where a replay on the run's own version contradicts what the run logged."""
    faults, summary = [], recording.summary
    logged, shown = passages(recording.latest_try), _shown(trace.events)
    if recording.is_whole:
        faults += [f"{gap.id}: {gap.why}." for gap in trace.gaps]
    raced = _raced(recording.latest_try)
    for step, passage in logged.items():
        again = trace.steps.get(step)
        if step in raced and (again is None or not again.is_settled):
            continue
        if passage.is_settled and again != passage:
            told = "never began" if again is None else "gave another result" if str(again) == str(passage) else again
            faults.append(f"{step}: it is logged as {passage}, and in the replay it {told}.")
    faults += [
        f"{request}: it showed something else in the replay."
        for request, seen in _shown(recording.latest_try).items()
        if shown.get(request, seen) != seen
    ]
    if summary.status == "completed":
        faults += [
            f"{step}: it ran in the replay, and is not in the log." for step in trace.steps if step not in logged
        ]
    if recording.is_whole and trace.status != summary.status:
        faults.append(f"The run is {summary.status}, and its replay is {trace.status}.")
    elif recording.is_whole and not trace.gaps and trace.events[-1].get("outputs") != summary.outputs:
        faults.append("The replay gave other outputs.")
    return faults


def _raced(events: list[Event]) -> set[str]:
    """Steps that ended while a failure was on its way up through bodies to stop them. In a replay it takes no time."""
    raced, rising = set(), dict[str, int]()
    for index, event in enumerate(events):
        if event["kind"] == "step_failed":
            if (since := rising.pop(event["step"], None)) is not None:
                raced |= {between["step"] for between in events[since + 1 : index] if "step" in between}
            if "parent" in event and not event.get("handled"):
                rising.setdefault(event["parent"], index)
    return raced


def _shown(events: list[Event]) -> dict[str, object]:
    return {
        event["request"]: (event["state"]["title"], event["state"].get("data"))
        for event in events
        if event["kind"] == "request_opened" and event["state"]["kind"] in ("approval", "confirm", "ask")
    }
