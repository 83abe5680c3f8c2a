"""Runs cases on the core, with no server."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from perdure.config import Config
from perdure.core.durations import parse_moment
from perdure.core.flow import Program
from perdure.core.machine import Machine, first_state
from perdure.core.resolve import Resolver, new_cache
from perdure.core.state import Carried, Origin
from perdure.errors import InvalidError, PerdureError, suggest
from perdure.flows import load_flow
from perdure.flows.inputs import check_inputs
from perdure.flows.result_types import locate
from perdure.releases.offline import drive
from perdure.releases.outside import Outside
from perdure.releases.recording import MemoryBlobs
from perdure.releases.trace import Trace
from perdure.starter.forking import check_result
from perdure.testing import expectations
from perdure.testing.cases import Case, flow_of, read_case
from perdure.testing.scripted import Scripted

LIVE_AT_ONCE = 4


@dataclass
class Result:
    """`trace` is None when the case or its flow is wrong. `unjudged` holds the requirements that need `--live`."""

    name: str
    faults: list[str]
    trace: Trace | None = None
    unjudged: list[str] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        return not self.faults


async def play(program: Program, case: Case, outside: Outside) -> Trace:
    """What the flow does in the case's world. Raises InvalidError if the case does not fit the flow."""
    _check_names(program, case)
    resolver, about = Resolver(MemoryBlobs(), new_cache()), case.run
    if case.node is None:
        inputs = check_inputs(program.flow, case.inputs)
        given = {step: check_result(program, step, data, outside.config) for step, data in case.given.items()}
    else:
        program, inputs, given = _alone(program, case), case.inputs, case.given
    values = {name: await resolver.settle(data) for name, data in given.items()}
    try:
        times = {name: parse_moment(at) for name in ("started_at", "scheduled_at") if (at := getattr(about, name))}
    except ValueError as error:
        raise InvalidError("bad_case", f"run: {error}.") from None
    history = about.history and await resolver.settle(about.history.model_dump())
    origin = Origin.model_validate(
        about.model_dump() | times | {"lineage": "test", "inputs": await resolver.settle(inputs), "history": history}
    )
    origin.overrides = values if case.node is None else {}
    machine = Machine(program, first_state(origin, Carried()))
    machine.begin(origin.started_at)
    if case.node is not None:
        # What stands before the node, approvals included, is not on trial.
        machine.state.scopes[""].names |= values
        machine.state.scopes[""].approved = True
    return await drive(program, machine, Scripted(case, outside), resolver)


def _check_names(program: Program, case: Case) -> None:
    """A misspelt name must not pass for a step that did not run."""
    for name in (*case.replies, *case.turns, *case.failures, *case.decisions, *case.expect.skipped):
        step = name.partition(":")[0]
        if case.node is None and step not in ("", "budget") and not any(sign in step for sign in "*?["):
            locate(program, step)


def _alone(program: Program, case: Case) -> Program:
    """The program cut down to one node, whose result is its only output."""
    site = locate(program, case.node or "", numbered=False)[-1]
    node, flow = site.node, program.flows[site.flow]
    if node.alternatives():
        raise InvalidError("bad_case", f"'{site.name}' only merges other nodes, so it can't run alone.")
    uses = site.graph.uses[site.name]
    if extra := next((name for name in case.given if name not in uses), None):
        raise InvalidError("bad_case", f"'{site.name}' does not read '{extra}'. {suggest(extra, uses)}")
    if missing := [n for n, soft in uses.items() if not soft and n not in (*case.given, "inputs", "run")]:
        raise InvalidError("bad_case", f"'{site.name}' reads {', '.join(missing)}. Give each under 'given'.")
    kept = flow.model_dump(mode="json", exclude_unset=True, include={"name", "defaults"})
    written = node.model_dump(mode="json", exclude_unset=True) | {"after": [], "ends": list(node.exits())}
    cut = kept | {"nodes": {site.name: written}, "outputs": {"result": "{{ " + site.name + " }}"}}
    flows = {**program.flows, "": type(flow).model_validate(cut)}
    return Program(root="", flows=flows, links={**program.links, "": program.links.get(site.flow, {})})


async def run_case(program: Program, case: Case, outside: Outside, name: str, judge: str | None = None) -> Result:
    try:
        trace = await play(program, case, outside)
    except InvalidError as error:
        return Result(name, [error.message])
    faults = [] if outside.live else list(expectations.drift(case, trace))
    if faults:
        faults.append(f"If that is meant, run `perdure test {name} --refresh`; add --live to record new replies.")
    faults += await expectations.unmet(case, trace)
    if outside.live and not faults:
        faults = await expectations.judged(case, trace, outside, judge)
    return Result(name, faults, trace, [] if outside.live else case.expect.judge)


async def run_files(
    config: Config,
    files: Sequence[Path],
    *,
    program: Program | None = None,
    live: bool = False,
    judge: str | None = None,
) -> list[Result]:
    """Each case on the flow beside it, or else all on `program`."""
    room = asyncio.Semaphore(LIVE_AT_ONCE)

    async def one(file: Path, outside: Outside) -> Result:
        async with room:
            try:
                flow, case = program or load_flow(flow_of(file, config), config), read_case(file)
            except PerdureError as error:
                return Result(str(file), [error.message])
            return await run_case(flow, case, outside, str(file), judge)

    async with Outside(config, live=live) as outside:
        return list(await asyncio.gather(*(one(file, outside) for file in files)))
