"""Starts a new run from an old one. The two share a journal, so only what depends on the change is called again."""

import secrets
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from perdure.config import Config
from perdure.core.flow import Program
from perdure.core.graph import Graph
from perdure.core.node import Node
from perdure.core.plain import to_plain
from perdure.core.types import Mismatch, conform, describe
from perdure.core.values import evaluate, fingerprint, inline
from perdure.errors import InvalidError
from perdure.flows.result_types import Site, locate, result_type
from perdure.nodes import Approval
from perdure.starter import starting
from perdure.starter.connection import Connection
from perdure.store import log, runs

_APPROVED = frozenset({"approved"})


async def fork(
    connection: Connection,
    parent: runs.RunRow,
    *,
    results: Mapping[str, Any] | None = None,
    rerun: Sequence[str] = (),
    inputs: Mapping[str, Any] | None = None,
    program: Program | None = None,
    run: str | None = None,
    by: str | None = None,
) -> runs.RunRow:
    """`results` replace those of steps, and the steps in `rerun` reuse nothing. `inputs` replace those they name."""
    origin, resolver = parent.origin, connection.resolver(parent.origin.lineage)
    program = program or await runs.program(connection.database, parent.version)
    results, rerun = dict(results or {}), [rerun] if isinstance(rerun, str) else list(rerun)
    for step in rerun:
        locate(program, step)
    if program.version == parent.version and not inputs and len(named := [*results, *rerun]) == 1:
        await _check_reached(connection, parent, *named)
    if both := next((step for step in results if step in rerun), None):
        raise InvalidError("invalid_input", f"'{both}' can't be both set and run again.")
    # What the parent replaced is checked again, since this version may have put an approval there.
    inherited = {
        step: await resolver.resolve(value)
        for step, value in origin.overrides.items()
        if not _within(step, rerun) and _exists(program, step)
    }
    wanted = inherited | results
    for step in [*results, *rerun]:
        if outer := next((other for other in wanted if step.startswith(f"{other}.")), None):
            raise InvalidError("invalid_input", f"'{step}' would never run: it is inside '{outer}', which is set.")
    checked = {step: check_result(program, step, data, connection.config) for step, data in wanted.items()}
    overrides = {step: await resolver.settle(data) for step, data in checked.items()}
    given = await resolver.resolve(origin.inputs)
    run = run or f"{parent.id.encode()[:150].decode(errors='ignore').strip()}-fork-{secrets.token_hex(3)}"
    row = await starting.record(
        *(connection, program),
        {name: value for name, value in given.items() if name in program.flow.inputs} | dict(inputs or {}),
        run=run,
        once=fingerprint([parent.id, program.version, sorted(overrides.items()), sorted(rerun)]),
        lineage=origin.lineage,
        forked_from=parent.id,
        reruns=origin.reruns | dict.fromkeys(rerun, fingerprint(run)[:12]),
        overrides=overrides,
        starters=list(dict.fromkeys([*origin.starters, by or starting.whoami()])),
        # A prompt that reads the time of the start must stay the same question.
        **origin.model_dump(include={"started_at", "scheduled_at", "session", "user", "history"}),
    )
    await starting.launch(connection, row, program)
    return row


async def _check_reached(connection: Connection, parent: runs.RunRow, step: str) -> None:
    """With nothing else changed, a fork that names an item or a round which the run never had would change nothing."""
    if parent.status == "completed" and not parent.summary.repairable and "." in step:
        events = await log.read(connection.database, parent.id, parent.origin.first_seq, kinds=["step_started"])
        if all(event["step"] != step for event in events):
            raise InvalidError("invalid_input", f"Run '{parent.id}' never ran a step '{step}'.")


def _within(step: str, steps: Iterable[str]) -> bool:
    return any(f"{step}.".startswith(f"{other}.") for other in steps)


def _exists(program: Program, step: str) -> bool:
    try:
        return bool(locate(program, step))
    except InvalidError:
        return False


def check_result(program: Program, step: str, data: Any, config: Config) -> Any:
    """The data as the step's result. It is refused if it does not fit, or if it would stand in for an approval."""
    sites = locate(program, step)
    site = sites[-1]
    if _holds_approval(program, site.flow, site.node, set()):
        cause = "is an approval" if isinstance(site.node, Approval) else "has an approval inside it"
        message = f"'{step}' can't be set: it {cause}, and only a person decides. Use --rerun to ask again."
        raise InvalidError("not_settable", message)
    if approval := _skipped_approval(program, sites):
        message = (
            f"'{step}' can't be set: it passes on what was decided at '{approval}', and a write hangs on it. "
            f"Use --rerun to ask again, or set a step before the approval."
        )
        raise InvalidError("not_settable", message)
    schema = result_type(program, site, config)
    try:
        data = conform(to_plain(data), schema)
    except Mismatch as error:
        raise InvalidError("wrong_type", f"'{step}' gives {describe(schema)}. {error}") from None
    if site.node.exits_for(evaluate(site.node.substitute(inline(data)))) is None:
        exits = ", ".join(site.node.exits())
        raise InvalidError("wrong_type", f"That result of '{step}' leads to none of its exits: {exits}.")
    return data


def _inside(program: Program, flow: str, node: Node, seen: set[str]) -> Iterable[Node]:
    """The node, and every node of its body and of the flows that it can run."""
    yield node
    for inner in node.body().values():
        yield from _inside(program, flow, inner, seen)
    for _, written in node.subflows():
        if (key := program.links[flow][written]) not in seen:
            seen.add(key)
            for inner in program.flows[key].nodes.values():
                yield from _inside(program, key, inner, seen)


def _holds_approval(program: Program, flow: str, node: Node, seen: set[str]) -> bool:
    return any(isinstance(inner, Approval) for inner in _inside(program, flow, node, seen))


def _may_write(program: Program, flow: str, node: Node) -> bool:
    return any(inner.unasked_writes() or inner.ACTIVITY == "calls" for inner in _inside(program, flow, node, set()))


def _reachable(edges: Mapping[str, list[str]], start: str) -> list[str]:
    found, seen = [start], {start}
    for name in found:
        found += [other for other in edges[name] if other not in seen]
        seen.update(edges[name])
    return found[1:]


def _is_behind(graph: Graph, name: str, approval: str) -> bool:
    return isinstance(graph.nodes[approval], Approval) and graph.behind[name].get(approval) == _APPROVED


def _skipped_approval(program: Program, sites: list[Site]) -> str | None:
    """An approval whose verdict the step could forge: it runs whatever was decided, and a write depends on it."""
    writes_follow = False
    for site in sites:
        graph = site.graph
        writers = [n for n in _reachable(graph.dependents, site.name) if _may_write(program, site.flow, graph.nodes[n])]
        # One pass of a loop steers the next, and a body may read a verdict from outside.
        writes_inside = site is not sites[-1] and _may_write(program, site.flow, site.node)
        for earlier in _reachable(graph.before, site.name):
            if _is_behind(graph, site.name, earlier) or not _holds_approval(
                program, site.flow, graph.nodes[earlier], set()
            ):
                continue
            if writes_follow or writes_inside or any(not _is_behind(graph, name, earlier) for name in writers):
                return earlier
        writes_follow |= bool(writers) or (writes_inside and "previous" in site.node.BODY_NAMES)
    return None
