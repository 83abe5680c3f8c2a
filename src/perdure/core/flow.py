"""A flow, and a program: a flow together with every flow that it can run."""

from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from perdure.core.expressions.syntax import has_markers
from perdure.core.graph import Graph
from perdure.core.hooks import Hooks
from perdure.core.node import Node, Nodes, Period, Retry, Settings
from perdure.core.plain import digest
from perdure.core.types import Schema, TypeSpec, fields_schema


class Defaults(Settings):
    """For the nodes of this file that make calls and do not set these themselves."""

    retry: Retry | None = None
    timeout: Period | None = None
    deadline: Period | None = None
    cache: Period | None = None
    model: str | None = None
    system: str | None = None
    temperature: float | None = Field(None, ge=0, le=2)
    max_tokens: int | None = Field(None, gt=0)


class Budget(Settings):
    """`cost` is in US dollars, and `calls` counts model calls."""

    tokens: int | None = Field(None, gt=0)
    cost: float | None = Field(None, gt=0)
    calls: int | None = Field(None, gt=0)


def _named_inputs(inputs: dict[str, Any]) -> dict[str, Any]:
    for name in fields_schema(inputs)["properties"]:
        if not name.isidentifier():
            raise ValueError(f"'{name}' can't be read in an expression. Use letters, digits and _")
    return inputs


class Flow(Settings):
    name: Annotated[str, Field(min_length=1, max_length=100, pattern=r"^[^\x00-\x1f\x7f/\\]+$")]
    description: str | None = None
    inputs: Annotated[dict[str, TypeSpec], AfterValidator(_named_inputs)] = {}
    defaults: Defaults = Defaults()
    budget: Budget = Budget()
    nodes: Nodes
    outputs: dict[str, Any] = {}
    on_failure: Hooks = []
    """Called when a run fails. Its expressions read `run`, `inputs` and `error`."""

    @cached_property
    def input_schema(self) -> Schema:
        return fields_schema(self.inputs)

    @cached_property
    def graph(self) -> Graph:
        system = self.defaults.system
        return Graph(_with_system(self.nodes, system) if system and has_markers(system) else self.nodes, self.outputs)


def _with_system(nodes: Mapping[str, Node], system: str) -> dict[str, Node]:
    """A default with expressions in it is written into each node, so that what it reads is ordered and checked."""

    def given(node: Node) -> Node:
        if node.body():
            return node.model_copy(update={"nodes": _with_system(node.body(), system)})
        lacks = "system" in type(node).model_fields and "system" not in node.model_fields_set
        return node.model_copy(update={"system": system}) if lacks else node

    return {name: given(node) for name, node in nodes.items()}


class Program(Settings):
    """`flows` is keyed by name, made unique. `links` maps a flow's key and a sub-flow as it writes it to a key."""

    root: str
    flows: dict[str, Flow]
    links: dict[str, dict[str, str]] = {}
    data_types: dict[str, dict[str, Schema]] = {}
    """By flow key and dotted node path: the type of an approval's `data`, where the checker knows it."""

    @staticmethod
    @lru_cache(maxsize=256)
    def from_encoded(encoded: bytes) -> Program:
        program = Program.model_validate_json(encoded)
        # Its version must not hang on how a later release would write it.
        program.__dict__["encoded"] = encoded
        return program

    @property
    def flow(self) -> Flow:
        return self.flows[self.root]

    @cached_property
    def encoded(self) -> bytes:
        return self.model_dump_json(exclude_unset=True).encode()

    @cached_property
    def version(self) -> str:
        """Named by content: layout and comments do not count, and sub-flows do."""
        return digest(self.encoded)[:12]

    def graph(self, flow: str, path: Sequence[str]) -> Graph:
        """The graph of a flow, or of the body that this path of node names leads to."""
        graph = self.flows[flow].graph
        for name in path:
            graph = graph.bodies[name]
        return graph
