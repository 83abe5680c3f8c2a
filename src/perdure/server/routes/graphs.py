"""A flow as the studio draws it."""

from collections.abc import Callable, Iterator

from pydantic import BaseModel

from perdure.core.flow import Program
from perdure.core.graph import ERROR, Graph, split_wire
from perdure.core.node import Node
from perdure.nodes import Subflow

SUMMARY_CHARS = 120
MAX_NODES = 500
"""Past this, sub-flows are no longer opened up."""
_TELLING = ("description", "tool", "url", "flow", "title", "knowledge", "event", "for_", "over", "prompt", "value")


class DrawnNode(BaseModel):
    name: str
    type: str
    summary: str
    exits: list[str]
    body: Drawing | None


class DrawnEdge(BaseModel):
    """With no `exit`, it leaves by the normal end. The target of a `soft` edge survives a skip."""

    source: str
    target: str
    exit: str | None
    soft: bool


class Drawing(BaseModel):
    nodes: list[DrawnNode]
    edges: list[DrawnEdge]


def draw(graph: Graph, inside: Callable[[Node], Drawing | None] = lambda _: None) -> Drawing:
    """`inside` gives what to show in a node that has no body."""
    nodes = [
        DrawnNode(
            name=name,
            type=node.type,
            summary=_summary(node),
            exits=_exits(graph, name),
            body=draw(graph.bodies[name], inside) if name in graph.bodies else inside(node),
        )
        for name, node in graph.nodes.items()
    ]
    return Drawing(nodes=nodes, edges=list(_edges(graph)))


def draw_program(program: Program) -> Drawing:
    """Each sub-flow is shown inside the node that runs it, unless that would never end."""
    room = MAX_NODES

    def flow(trail: tuple[str, ...]) -> Drawing:
        nonlocal room
        graph = program.flows[trail[-1]].graph
        room -= len(graph.nodes)

        def inside(node: Node) -> Drawing | None:
            key = program.links[trail[-1]][node.flow] if isinstance(node, Subflow) else None
            return None if key is None or key in trail or room < 0 else flow((*trail, key))

        return draw(graph, inside)

    return flow((program.root,))


def _summary(node: Node) -> str:
    told = next((text for name in _TELLING if isinstance(text := getattr(node, name, None), str)), "")
    return " ".join(told[:SUMMARY_CHARS].split())


def _exits(graph: Graph, name: str) -> list[str]:
    exits = list(graph.nodes[name].exits())
    return [*exits, ERROR] if ERROR in graph.wired[name] else exits


def _edges(graph: Graph) -> Iterator[DrawnEdge]:
    """A read of a node that comes earlier anyway is left out: it would only clutter the picture."""
    bit = {name: 1 << at for at, name in enumerate(graph.order)}
    ancestors: dict[str, int] = {}
    for name in graph.order:
        node, implied = graph.nodes[name], 0
        for earlier in graph.before[name]:
            implied |= ancestors[earlier]
        ancestors[name] = implied | sum(bit[earlier] for earlier in graph.before[name])
        wired = {split_wire(wire)[0] for wire in (*node.after, *node.alternatives())}
        drawn: dict[tuple[str, str | None], bool] = {}
        for need in graph.needs[name]:
            if need.node in wired or not implied & bit[need.node]:
                named = [exit_ for exit_ in _exits(graph, need.node) if exit_ in need.exits]
                soft = need.soft and not node.alternatives()
                drawn.setdefault((need.node, named[0] if len(named) == 1 else None), soft)
        for (source, exit_), soft in drawn.items():
            yield DrawnEdge(source=source, target=name, exit=exit_, soft=soft)
