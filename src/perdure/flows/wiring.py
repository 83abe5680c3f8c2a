"""Mistakes in how a body's nodes are named and joined."""

from collections.abc import Iterator
from contextlib import suppress
from difflib import get_close_matches
from typing import Any

from jinja2 import nodes as jinja

from perdure.core.expressions import ExpressionError
from perdure.core.expressions.syntax import parse, path_of, strings_in
from perdure.core.graph import ERROR, OUTPUTS, Graph, Uses, split_wire
from perdure.core.node import NORMAL, Node
from perdure.errors import suggest
from perdure.flows.document import Place
from perdure.flows.shape import Broken
from perdure.flows.source import Source

RESERVED = {"inputs", "run", "errors", "true", "false", "none", "null", "True", "False", "None"}
RESERVED |= {"and", "or", "not", "in", "is", "if", "else"}


def wires_of(node: Node) -> Iterator[tuple[Place, str]]:
    for key, wires in (("after", node.after), ("of", node.alternatives())):
        yield from (((key, at), wire) for at, wire in enumerate(wires))


class Wiring:
    """`excused` gathers the nodes and exits that a faulty node may have meant to wire."""

    def __init__(self, source: Source, graph: Graph, base: Place, given: set[str], outer: set[str]) -> None:
        self.source = source
        self.graph = graph
        self.base = base
        self.given = given
        self.outer = outer
        self.excused: set[str] = set()

    def report(self, name: str, place: Place, code: str, message: str, fix: str) -> None:
        self.source.report((*self.base, "nodes", name, *place), code, message, fix)

    def check_node(self, name: str, node: Node) -> bool:
        """Whether its wires all lead somewhere."""
        if name in RESERVED or name in self.given:
            self.report(
                name, (), "reserved_name", "This name already has a meaning in expressions.", "Rename the node."
            )
        for at, exit_ in enumerate(node.ends):
            self.check_exit(name, ("ends", at), name, exit_)
        return all([self.check_wire(name, place, wire) for place, wire in wires_of(node)])  # noqa: C419

    def check_wire(self, name: str, place: Place, wire: str) -> bool:
        earlier, exit_ = split_wire(wire)
        if earlier in self.graph.nodes:
            return exit_ is None or self.check_exit(name, place, earlier, exit_)
        if earlier in self.outer:
            fix = f"Name it in the 'after' of '{self.base[-1]}', or read its result."
            self.report(name, place, "unknown_node", f"'{earlier}' is outside this body.", fix)
            return False
        self.excused.update([exit_] if exit_ else get_close_matches(earlier, self.graph.nodes, 1))
        fix = "Write a list, as in [a, b]." if "," in wire else suggest(earlier, self.graph.nodes)
        self.report(name, place, "unknown_node", f"There is no node '{earlier}'.", fix)
        return False

    def check_exit(self, name: str, place: Place, earlier: str, exit_: str) -> bool:
        node = self.graph.nodes[earlier]
        exits = (*node.exits(), ERROR)
        if isinstance(node, Broken):
            return True
        if exit_ not in exits:
            self.excused.update(get_close_matches(exit_, exits, 1))
            self.report(name, place, "unknown_exit", f"'{earlier}' has no exit '{exit_}'.", suggest(exit_, exits))
            return False
        if place[0] == "after" and exit_ == "expired" and node.ASKS and node.timeout is None:
            message = f"It can never run, since '{earlier}' never expires."
            self.report(name, place, "never_runs", message, f"Give '{earlier}' a 'timeout'.")
        return True

    def check_paths(self, faulty: set[str]) -> None:
        self.check_cycles()
        self.check_defaults(faulty)
        for name, (fork, one, other) in self.graph.conflicts.items():
            cause = f"it needs both {_exits(fork, one)} and {_exits(fork, other)}, which exclude each other."
            fix = "Merge the paths with a join, or read them with | default(...)."
            if name not in self.graph.nodes:
                key = name.removeprefix(OUTPUTS)
                place = (*self.base, key) if self.base else ("outputs", key)
                self.source.report(place, "never_runs", f"'{key}' is always null: {cause}", fix)
            elif name not in faulty:
                self.report(name, (), "never_runs", f"It can never run: {cause}", fix)
        for name in self.graph.nodes:
            forgotten = [exit_ for exit_ in self.graph.forgotten_exits(name) if exit_ not in self.excused]
            if forgotten and name not in self.excused:
                message = f"Nothing follows {_exits(name, forgotten, ', ')}."
                fix = (
                    f"Give a node 'after: {name}.{forgotten[0]}', or stop there with 'ends: [{', '.join(forgotten)}]'."
                )
                self.report(name, (), "forgotten_exit", message, fix)

    def check_defaults(self, faulty: set[str]) -> None:
        """`a | default(b)` looks like a merge, but it needs `b`, and so is skipped whenever `a` ran."""
        graph = self.graph
        readers: list[tuple[Place, Any, Uses]] = [
            ((*self.base, "nodes", name, key), template, graph.uses[name])
            for name in graph.order
            if name not in faulty and any(graph.uses[name].values())
            for key, template in graph.nodes[name].templates().items()
        ]
        readers += [
            ((*(self.base or ("outputs",)), key), template, graph.output_uses[key])
            for key, template in graph.outputs.items()
        ]
        for place, template, uses in readers:
            for first, spare in _defaults_in(template):
                if uses.get(first) and uses.get(spare) is False and graph.exclusive(first, spare):
                    message = f"'{first} | default({spare})' needs '{spare}', which is skipped whenever '{first}' ran."
                    self.source.report(place, "never_runs", message, f"Merge them with a join of [{first}, {spare}].")

    def check_cycles(self) -> None:
        ordered = set(self.graph.order)
        seen: set[str] = set()
        for name in self.graph.nodes:
            trail = []
            # A node that could not be ordered always waits for another such node.
            while name not in ordered and name not in seen:
                seen.add(name)
                trail.append(name)
                self.excused.update(self.graph.before[name])
                name = next(earlier for earlier in self.graph.before[name] if earlier not in ordered)
            if name in trail:
                cycle = " -> ".join([name, *reversed(trail[trail.index(name) :])])
                fix = "Remove a read or an 'after'. To repeat steps, use a loop."
                self.report(name, (), "cycle", f"These nodes wait for each other: {cycle}.", fix)


def _defaults_in(template: Any) -> Iterator[tuple[str, str]]:
    """The names in each `a | default(b)`, where both are plain paths."""
    for text in strings_in(template):
        with suppress(ExpressionError):
            tree = parse(text).tree
            for part in (tree, *tree.find_all(jinja.Filter)):
                if isinstance(part, jinja.Filter) and part.name in ("default", "d") and part.args:
                    first, spare = path_of(part.node), path_of(part.args[0])
                    if first and spare:
                        yield str(first[0]), str(spare[0])


def _exits(node: str, exits: frozenset[str] | list[str], joint: str = " or ") -> str:
    names = exits if isinstance(exits, list) else sorted(exits)
    return joint.join(f"'{node}'" if exit_ == NORMAL else f"'{node}.{exit_}'" for exit_ in names)
