"""From a step's id to its node, and to the type that the checker finds for that node's result."""

from dataclasses import dataclass

from perdure.config import Config
from perdure.core.flow import Program
from perdure.core.graph import Graph
from perdure.core.node import Node
from perdure.core.types import Schema
from perdure.errors import InvalidError, suggest
from perdure.flows.checker import RUN, Body, NodeCheck
from perdure.flows.document import Document
from perdure.flows.program import check_program
from perdure.flows.source import Source
from perdure.nodes import Subflow


@dataclass(frozen=True)
class Site:
    """Where a node stands: in which flow, and inside which bodies."""

    flow: str
    path: tuple[str, ...]
    graph: Graph
    name: str

    @property
    def node(self) -> Node:
        return self.graph.nodes[self.name]


def locate(program: Program, step: str, *, numbered: bool = True) -> list[Site]:
    """The nodes around a step, the outermost first, and then its own. If `numbered`, a body's pass must be named."""
    sites: list[Site] = []
    flow, path, parts = program.root, tuple[str, ...](), step.split(".")
    at = 0
    while True:
        graph, name = program.graph(flow, path), parts[at]
        if name not in graph.nodes:
            prefix = "".join(f"{part}." for part in parts[:at])
            holder = next((holder for holder, body in graph.bodies.items() if name in body.nodes), None)
            hint = suggest(prefix + name, [prefix + known for known in graph.nodes])
            raise _unknown(step, f"It is inside '{holder}': write {prefix}{holder}.N.{name}." if holder else hint)
        sites.append(site := Site(flow, path, graph, name))
        if (at := at + 1) == len(parts):
            return sites
        if isinstance(site.node, Subflow):
            flow, path = program.links[flow][site.node.flow], ()
        elif not site.node.body():
            raise _unknown(step, f"'{name}' has no steps inside it.")
        elif parts[at].isdigit() and at + 1 < len(parts):
            path, at = (*path, name), at + 1
        elif numbered:
            raise _unknown(step, f"A step inside '{name}' is {name}.N.NODE, where N is the item's index or the round.")
        else:
            path = (*path, name)


def _unknown(step: str, hint: str) -> InvalidError:
    return InvalidError("unknown_step", f"The flow has no step '{step[:200]}'. {hint}".strip())


class _Entering(NodeCheck):
    """Keeps the body that it checks."""

    inner: Body

    def body(self, names: dict[str, Schema]) -> dict[str, Schema]:
        self.inner = Body(self.source, self.scope.config, self.scope.graph.bodies[self.name], names, self)
        return self.inner.check()


def sources_of(program: Program, config: Config) -> dict[str, Source]:
    sources = {key: Source(flow, Document(key), config.root) for key, flow in program.flows.items()}
    for key, links in program.links.items():
        sources[key].links = {written: sources[target] for written, target in links.items()}
    return sources


def checked_body(source: Source, path: tuple[str, ...], config: Config) -> Body:
    """The body that these node names lead to, with the types of its results and of those around it."""
    check_program(source, config)
    body = Body(source, config, source.flow.graph, {"inputs": source.inputs, "run": RUN})
    body.check()
    for name in path:
        entering = _Entering(body, name, *body.reaches.arrive(name, False))
        entering.run()
        body = entering.inner
    return body


def result_type(program: Program, site: Site, config: Config) -> Schema:
    """What may stand in for the node's result."""
    body = checked_body(sources_of(program, config)[site.flow], site.path, config)
    return site.node.fallback_type(body.results[site.name])
