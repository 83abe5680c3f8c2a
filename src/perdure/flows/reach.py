"""What must be so whenever a node runs."""

from dataclasses import dataclass, replace
from typing import Any

from jinja2 import nodes as jinja

from perdure.core.expressions import ExpressionError
from perdure.core.expressions.names import Known, present
from perdure.core.expressions.syntax import parse
from perdure.core.graph import ERROR, Graph, split_wire
from perdure.core.node import Node
from perdure.nodes import Approval, Branch, Value


@dataclass(frozen=True)
class Reach:
    """`guarded`: a person has approved. `certain`: no condition stands in the way. `known`: these are not null."""

    guarded: bool = False
    certain: bool = True
    known: Known = frozenset()

    def also(self, other: Reach) -> Reach:
        known = self.known | other.known if self.known and other.known else self.known or other.known
        return Reach(self.guarded or other.guarded, self.certain and other.certain, known)


UNKNOWN = Reach(guarded=True, certain=False)
"""Behind a mistake, assume whatever leads to no further complaint."""


class Reaches:
    def __init__(self, graph: Graph, entry: Reach) -> None:
        self.graph = graph
        self.entry = entry
        self.waited: dict[str, Reach] = {}
        self.running: dict[str, Reach] = {}

    def arrive(self, name: str, faulty: bool) -> tuple[Reach, Reach]:
        """What holds when the node's `if` is tested, and when the node starts. Call it in the graph's order."""
        node = self.graph.nodes[name]
        reach = self.entry.also(UNKNOWN) if faulty else self.entry
        for need in self.graph.needs.get(name, ()):
            if not need.soft:
                reach = reach.also(self.leaving(need.node, need.exits))
        self.waited[name] = reach
        if node.if_ is not True:
            reach = reach.also(Reach(certain=False, known=self.proves(node.if_, True)))
        wires = [wire for wire in node.alternatives() if split_wire(wire)[0] in self.graph.nodes]
        if paths := [self.leaving(split_wire(wire)[0], self.graph.wire_exits(wire)) for wire in wires]:
            shared = frozenset.intersection(*(path.known for path in paths))
            reach = reach.also(Reach(all(p.guarded for p in paths), any(p.certain for p in paths), shared))
        self.running[name] = reach
        return self.waited[name], reach

    def leaving(self, name: str, exits: frozenset[str]) -> Reach:
        """What holds once a node has left by one of these exits."""
        if name not in self.running:
            return UNKNOWN
        node = self.graph.nodes[name]
        # A failure can come from the `if` itself, before anything that it or a join proves.
        failed = ERROR in exits or node.has_fallback
        reach = replace(self.running[name], guarded=self.waited[name].guarded) if failed else self.running[name]
        if ERROR in exits or not exits.issuperset(node.exits()):
            reach = replace(reach, certain=False)
        if isinstance(node, Approval) and exits == {"approved"}:
            reach = replace(reach, guarded=True)
        if isinstance(node, Branch) and exits and exits <= set(node.exits()):
            reach = reach.also(Reach(known=frozenset.intersection(*(self.case(node, exit_) for exit_ in exits))))
        return reach

    def case(self, branch: Branch, exit_: str, *, taken: bool = True) -> Known:
        """What the cases before this one proved by failing, and it by holding."""
        known: Known = frozenset()
        for name, condition in branch.cases.items():
            if name == exit_:
                return known | self.proves(condition, True) if taken else known
            known |= self.proves(condition, False)
        return known

    def proves(self, condition: Any, holds: bool) -> Known:
        known = present(_tree(condition), holds)
        # A value node that holds a test stands for that test.
        for path in [path for path in known if len(path) == 1 and isinstance(_tree(condition), jinja.Name | jinja.And)]:
            flag: Node | None = self.graph.nodes.get(str(path[0]))
            if isinstance(flag, Value):
                known |= present(_tree(flag.value), True)
        return known


def _tree(condition: Any) -> jinja.Node | None:
    try:
        return parse(condition).tree if isinstance(condition, str) else None
    except ExpressionError:
        return None
