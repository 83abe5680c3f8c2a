"""What two versions' graphs say, with no run, about the approvals before their writes."""

from collections.abc import Iterator

from perdure.config import Config
from perdure.core.flow import Program
from perdure.core.graph import Graph
from perdure.nodes import Approval
from perdure.releases.outside import writes
from perdure.releases.views import Finding


def lost_approvals(current: Program, new: Program, config: Config) -> list[Finding]:
    """Writes that the new version can reach with fewer people's approval than the current one ever could."""
    before, after = _weakest(current, config), _weakest(new, config)
    return [
        Finding(kind="approvals", place=place, message=f"It can reach {name} with {_told(votes)}, not {was[0]}.")
        for name, (votes, place) in after.items()
        if (was := before.get(name)) and votes < was[0]
    ]


def _told(votes: int) -> str:
    return f"{votes} approval{'s' * (votes != 1)}"


def _weakest(program: Program, config: Config) -> dict[str, tuple[int, str]]:
    """For each write: the fewest approvals on any way to it, and the node at the end of that way."""
    entered: dict[str, int] = {program.root: 0}

    def walk(flow: str, graph: Graph, prefix: str, outer: int) -> Iterator[tuple[int, str, str]]:
        for name, node in graph.nodes.items():
            passed = (graph.nodes[earlier] for earlier, exits in graph.behind[name].items() if exits == {"approved"})
            votes = outer + sum(one.quorum for one in passed if isinstance(one, Approval))
            for tool in node.unasked_writes():
                if tool is None or writes(tool, config):
                    yield votes, prefix + name, tool or f"the request of '{name}'"
            if name in graph.bodies:
                yield from walk(flow, graph.bodies[name], f"{prefix}{name}.", votes)
            for _, written in node.subflows():
                if votes < entered.get(key := program.links[flow][written], votes + 1):
                    entered[key] = votes
                    yield from walk(key, program.flows[key].graph, f"{prefix}{name}.", votes)

    found = sorted(walk(program.root, program.flow.graph, "", 0), reverse=True)
    return {tool: (votes, place) for votes, place, tool in found}
