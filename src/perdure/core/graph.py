"""The order of a body's nodes, derived from what they read. It tolerates mistakes, so that the checker can use it."""

from collections import deque
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from perdure.core.expressions import ExpressionError, reads
from perdure.core.node import Node

ERROR = "error"
ERRORS = "errors."
OUTPUTS = "outputs."

Uses = dict[str, bool]
"""Each name that is read (`errors.NODE` is one name), and whether every read of it is soft."""
Behind = dict[str, frozenset[str]]
"""For each earlier node that forks: the exits, one of which it must have taken."""


@dataclass(frozen=True, slots=True)
class Need:
    """Met when the node has left by one of the exits. If it is not, a soft need hides the name and a hard one skips."""

    node: str
    exits: frozenset[str]
    soft: bool = False


def split_wire(wire: str) -> tuple[str, str | None]:
    node, dot, exit_ = wire.partition(".")
    return node, exit_ if dot else None


def uses_of(template: Any) -> Uses:
    uses: Uses = {}
    # The checker reports bad syntax, and a run meets it again when it evaluates the template.
    with suppress(ExpressionError):
        for read in reads(template):
            _use(uses, f"{ERRORS}{read.field}" if read.name == "errors" and read.field else read.name, read.soft)
    return uses


def _use(uses: Uses, name: str, soft: bool) -> None:
    uses[name] = soft and uses.get(name, True)


class Graph:
    def __init__(self, nodes: Mapping[str, Node], outputs: Mapping[str, Any], given: Iterable[str] = ()) -> None:
        self.nodes = nodes
        self.outputs = outputs
        self.bodies = {
            name: Graph(node.body(), node.body_outputs(), node.BODY_NAMES)
            for name, node in nodes.items()
            if node.body()
        }
        self.uses = {name: self._uses(name, node) for name, node in nodes.items()}
        self.output_uses = {name: uses_of(template) for name, template in outputs.items()}
        self.free = self._free({*nodes, *given})
        """What the body reads from outside."""
        self.before = {name: self._before(name, node) for name, node in nodes.items()}
        self.dependents: dict[str, list[str]] = {name: [] for name in nodes}
        for name, before in self.before.items():
            for earlier in before:
                self.dependents[earlier].append(name)
        self.order = self._sorted()
        """Earlier nodes first. A node on a cycle, or behind one, is left out."""
        self.wired = {name: set(node.ends) for name, node in nodes.items()}
        """The exits that are named in `after`, `of` or `ends`, and `error` where a node reads `errors.NODE`."""
        self._wire()
        self.needs: dict[str, list[Need]] = {}
        self.behind: dict[str, Behind] = {}
        self.conflicts: dict[str, tuple[str, frozenset[str], frozenset[str]]] = {}
        """Nodes that can never run, and each `outputs.NAME` that is always null, with the exclusive exits needed."""
        for name in self.order:
            self.needs[name], self.behind[name] = self._needs(name, self.uses[name], nodes[name])
        self.output_needs = {
            name: self._needs(OUTPUTS + name, uses, None)[0] for name, uses in self.output_uses.items()
        }

    def wire_exits(self, wire: str) -> frozenset[str]:
        node, exit_ = split_wire(wire)
        return frozenset(self.nodes[node].normal_exits() if exit_ is None else (exit_,))

    def exclusive(self, one: str, other: str) -> bool:
        """Whether two nodes can never both end normally."""
        if one not in self.behind or other not in self.behind:
            return False
        first, second = ({**self.behind[name], name: self.wire_exits(name)} for name in (one, other))
        forks = (fork for fork in first if fork in second and not self.nodes[fork].takes_several_exits())
        return any(first[fork].isdisjoint(second[fork]) for fork in forks)

    def forgotten_exits(self, name: str) -> list[str]:
        """Required exits that lead nowhere. A node that runs behind an exit wires it, even by a bare read."""
        node = self.nodes[name]
        if not (required := node.required_exits()):
            return []
        wired = set(self.wired[name])
        for later in self.dependents[name]:
            for need in self.needs.get(later, ()):
                if need.node == name:
                    wired |= need.exits & self.behind[later].get(name, need.exits)
        # An output wires labels only when the node is plain data: no path is chosen by them.
        if not self.wired[name] & set(node.normal_exits()) and any(name in u for u in self.output_uses.values()):
            wired.update(node.normal_exits())
        return [exit_ for exit_ in required if exit_ not in wired]

    def _uses(self, name: str, node: Node) -> Uses:
        uses = dict(self.bodies[name].free) if name in self.bodies else {}
        own = {"fallback": (ERRORS + name,), "undo": (name,), **node.LOCALS}
        for key, template in node.templates().items():
            for used, soft in uses_of(template).items():
                if used not in own.get(key, ()):
                    _use(uses, used, soft)
        return uses

    def _free(self, bound: set[str]) -> Uses:
        free: Uses = {}
        for uses, always_soft in [(u, False) for u in self.uses.values()] + [
            (u, True) for u in self.output_uses.values()
        ]:
            for name, soft in uses.items():
                if name.removeprefix(ERRORS) not in bound:
                    _use(free, name, soft or always_soft)
        return free

    def _before(self, name: str, node: Node) -> list[str]:
        named = [split_wire(wire)[0] for wire in (*node.after, *node.alternatives())]
        named += [used.removeprefix(ERRORS) for used in self.uses[name]]
        return [earlier for earlier in dict.fromkeys(named) if earlier in self.nodes]

    def _sorted(self) -> list[str]:
        unmet = {name: len(before) for name, before in self.before.items()}
        ready, order = deque(name for name, count in unmet.items() if not count), []
        while ready:
            order.append(name := ready.popleft())
            for later in self.dependents[name]:
                unmet[later] -= 1
                if not unmet[later]:
                    ready.append(later)
        return order

    def _wire(self) -> None:
        for name, node in self.nodes.items():
            for earlier, exit_ in map(split_wire, (*node.after, *node.alternatives())):
                if exit_ is not None and earlier in self.nodes:
                    self.wired[earlier].add(exit_)
            for earlier in self._failures_read(self.uses[name]):
                self.wired[earlier].add(ERROR)

    def _failures_read(self, uses: Uses) -> list[str]:
        named = [name.removeprefix(ERRORS) for name, soft in uses.items() if name.startswith(ERRORS) and not soft]
        return [name for name in named if name in self.nodes and not self.nodes[name].reports_errors()]

    def _needs(self, name: str, uses: Uses, node: Node | None) -> tuple[list[Need], Behind]:
        after = [split_wire(wire) for wire in node.after] if node else []
        explicit = [(earlier, exit_) for earlier, exit_ in after if exit_ is not None and earlier in self.nodes]
        if node is not None:
            explicit += [(earlier, ERROR) for earlier in self._failures_read(uses)]
        bare: Uses = {}
        for used, soft in [*uses.items(), *((earlier, False) for earlier, exit_ in after if exit_ is None)]:
            earlier = used.removeprefix(ERRORS)
            if earlier in self.nodes:
                # An output that reads a failure is null without one, whichever way the node ended.
                _use(bare, earlier, soft or (node is None and used != earlier))
        needs = [Need(earlier, frozenset((exit_,))) for earlier, exit_ in explicit]
        behind = self._shared(node.alternatives()) if node else {}
        for earlier in [need.node for need in needs] + [earlier for earlier, soft in bare.items() if not soft]:
            self._narrow(name, behind, self.behind.get(earlier, {}))
        for need in needs:
            self._narrow(name, behind, {need.node: need.exits})
        for earlier, soft in bare.items():
            normal = self.wire_exits(earlier)
            possible = behind.get(earlier, normal)
            # Past a join of its normal end and another exit, a node is behind neither, so the normal end is meant.
            needs.append(Need(earlier, possible & normal or possible, soft))
            if not soft and self._forks(earlier):
                behind[earlier] = needs[-1].exits
        for wire in node.alternatives() if node else ():
            if (earlier := split_wire(wire)[0]) in self.nodes:
                needs.append(Need(earlier, self.wire_exits(wire), soft=True))
        return needs, behind

    def _forks(self, name: str) -> bool:
        return bool(self.nodes[name].exits()) or ERROR in self.wired[name]

    def _narrow(self, name: str, behind: Behind, more: Behind) -> None:
        if not behind:
            behind.update(more)
            return
        for earlier, exits in more.items():
            known = behind.setdefault(earlier, exits)
            if known is exits:
                continue
            fork = self.nodes[earlier]
            together = fork.takes_several_exits() and all(e & set(fork.normal_exits()) for e in (known, exits))
            if not known & exits and not together:
                self.conflicts.setdefault(name, (earlier, known, exits))
            behind[earlier] = known | exits if together else known & exits or known

    def _shared(self, wires: list[str]) -> Behind:
        """What holds whichever of the alternatives finished."""
        paths = []
        for wire in wires:
            if (earlier := split_wire(wire)[0]) in self.nodes:
                own = {earlier: self.wire_exits(wire)} if self._forks(earlier) else {}
                paths.append({**self.behind.get(earlier, {}), **own})
        common = [fork for fork in (paths[0] if paths else ()) if all(fork in path for path in paths)]
        return {fork: frozenset().union(*(path[fork] for path in paths)) for fork in common}
