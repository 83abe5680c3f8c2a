"""Which approvals stand before a call."""

from perdure.core.effects import Call
from perdure.core.flow import Program
from perdure.core.scopes import is_met
from perdure.core.state import State
from perdure.nodes import Approval


def approvals_before(program: Program, state: State, step: str | None, call: Call) -> list[str]:
    """The approval steps that the call waited for. One that a node asked for itself goes by the call's id."""
    found: set[str] = set()
    approved = call.approved
    while approved and step in state.steps:
        running = state.steps[step]
        if not running.approved:
            found.add(call.id)
            break
        scope = state.scopes[running.scope]
        graph = program.graph(scope.flow, scope.path)
        names, seen = [running.node], set()
        for name in names:
            joins = bool(graph.nodes[name].alternatives())
            for need in graph.needs[name]:
                if need.node in seen or (need.soft and not joins) or not is_met(scope, need):
                    continue
                if (ended := scope.ended[need.node]).approved:
                    seen.add(need.node)
                    names.append(need.node)
                    if isinstance(graph.nodes[need.node], Approval) and "approved" in ended.exits:
                        found.add(running.scope + need.node)
        step, approved = scope.step, scope.approved
    return sorted(found)
