"""Checking a flow together with its sub-flows: their types, approvals across them, and endless calls."""

from perdure.config import Config
from perdure.core.graph import Graph
from perdure.core.types import ANY, Schema, object_of
from perdure.flows.checker import FAILURE, RUN, Body, NodeCheck
from perdure.flows.reach import Reach
from perdure.flows.shape import Broken
from perdure.flows.source import Source


def check_program(root: Source, config: Config) -> None:
    """Leaves each problem with the flow that has it."""
    checked: dict[Source, None] = {}

    def visit(source: Source) -> None:
        checked[source] = None
        # A flow that calls itself sees its outputs' names, and not yet their types.
        source.outputs = _outputs(source, dict.fromkeys(source.flow.outputs, ANY))
        for target in source.links.values():
            if target not in checked:
                visit(target)
        _check_flow(source, config)

    visit(root)
    _check_approvals(root)
    for source in checked:
        _check_recursion(source)


def _outputs(source: Source, types: dict[str, Schema]) -> Schema:
    return ANY if "outputs" in source.unsure else object_of(types)


def _check_flow(source: Source, config: Config) -> None:
    given = {"inputs": source.inputs, "run": RUN}
    if "nodes" not in source.unsure:
        source.outputs = _outputs(source, Body(source, config, source.flow.graph, given).check())
    for at, hook in enumerate(source.flow.on_failure):
        scope = Body(source, config, Graph({}, {}), {**given, "error": FAILURE})
        hook.check(NodeCheck(scope, "", Reach(), Reach(), Broken(type="hook")), ("on_failure", at), {})


def _check_approvals(root: Source) -> None:
    routes = {root: ""}
    exposed = [root]
    for source in exposed:
        for place, tool in source.unapproved:
            message = f"The tool '{tool}' needs an approval, but can be reached without one{routes[source]}."
            fix = "Add an approval node, and put 'after: NAME.approved' on every path to here."
            if "auto_approve" in place:
                fix = "Take it out of 'auto_approve'."
            source.report(place, "needs_approval", message, fix)
        for call in source.calls:
            if not call.guarded and call.target not in routes:
                line = source.document.line(call.place)
                routes[call.target] = f", from {source.document.file}" + (f":{line}" if line else "")
                exposed.append(call.target)


def _check_recursion(start: Source) -> None:
    for first in (call for call in start.calls if call.certain):
        trails = {first.target: [start.flow.name, first.target.flow.name]}
        reached = [first.target]
        for source in reached:
            for call in source.calls:
                if call.certain and call.target not in trails:
                    trails[call.target] = [*trails[source], call.target.flow.name]
                    reached.append(call.target)
        if start in trails:
            message = f"The flow calls itself with nothing to stop it: {' -> '.join(trails[start])}."
            start.report(first.place, "endless_flow", message, "Put an 'if' or a branch before the call.")
            return
