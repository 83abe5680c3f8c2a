"""The values that an expression may read at a place in a draft, with the types that the checker finds for them."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice

from pydantic import BaseModel

from perdure.config import Config
from perdure.core.expressions import ExpressionError
from perdure.core.expressions.names import Read, reads
from perdure.core.expressions.syntax import strings_in
from perdure.core.graph import ERROR, Graph
from perdure.core.node import Node
from perdure.core.types import ANY, Schema, describe, object_of
from perdure.errors import FlowError, InvalidError
from perdure.flows import load_flow
from perdure.flows.checker import FAILURE, Body
from perdure.flows.document import Document, Place, read_document
from perdure.flows.result_types import checked_body, sources_of
from perdure.flows.source import Source
from perdure.server.editing import files, subflows
from perdure.server.editing.kinds import body_outputs
from perdure.server.editing.sketch import sketch, split_place

MAX_VALUES = 2000
MAX_DEPTH = 3


class InScope(BaseModel):
    """`kind` is that of the node which gives it, if one does. `depth` is 0 for a name, and 1 for its fields."""

    expression: str
    type: str
    kind: str | None
    depth: int


def source_of(config: Config, file: str, text: str) -> Source:
    """The draft, with those of its sub-flows that have no problems."""
    source = Source(sketch(read_document(text, file)), Document(file), files.path_of(config, file).parent)
    for _, written in subflows.named_in(source.flow):
        if path := subflows.flow_named(config, file, written):
            with suppress(FlowError):
                program = load_flow(path, config)
                source.links[written] = sources_of(program, config)[program.root]
    return source


def values_at(config: Config, file: str, text: str, place: Place) -> list[InScope]:
    source, (path, rest) = source_of(config, file, text), split_place(place)
    setting, node = str(rest[0]) if rest else "", _node_at(source, path) if path else None
    named: list[tuple[str, Schema, str | None]]
    if node is None and setting == "on_failure":
        named = [(name, schema, None) for name, schema in checked_body(source, (), config).given.items()]
        named.append(("error", FAILURE, None))
    elif node is None or (setting in body_outputs(type(node)) and node.body()):
        named = list(_visible(checked_body(source, path, config), None))
    else:
        named = [(name, ANY, None) for name in node.LOCALS.get(setting, ())]
        body = checked_body(source, path[:-1], config)
        named += [(path[-1], body.results[path[-1]], node.type)] * (setting == "undo")
        named += _visible(body, path[-1])
    return list(islice((value for one in named for value in _with_fields(*one, 0)), MAX_VALUES))


def read_by(config: Config, file: str, text: str, path: tuple[str, ...]) -> Schema:
    """The values that a node reads, and of their fields only those that it names."""
    source = source_of(config, file, text)
    _node_at(source, path)
    body = checked_body(source, path[:-1], config)
    types, uses = {name: schema for name, schema, _ in _visible(body, path[-1])}, body.graph.uses[path[-1]]
    found: list[Read] = []
    for template in strings_in(body.graph.nodes[path[-1]].model_dump(mode="json", warnings=False)):
        with suppress(ExpressionError):
            found += reads(template)
    fields = {name: types[name] for name in uses if name in types and name != "run"}
    for name, schema in fields.items():
        named = {read.field for read in found if read.name == name}
        if named and named <= schema.get("properties", {}).keys():
            fields[name] = schema | object_of({key: part for key, part in schema["properties"].items() if key in named})
    return object_of(fields) | {"required": [name for name in fields if not uses[name]]}


def _node_at(source: Source, path: tuple[str, ...]) -> Node:
    nodes: Mapping[str, Node] = source.flow.nodes
    for name in path:
        if name not in nodes:
            raise InvalidError("unknown_node", f"The draft has no node '{'.'.join(path)[:200]}'.")
        node, nodes = nodes[name], nodes[name].body()
    return node


def _visible(body: Body, reader: str | None) -> Iterator[tuple[str, Schema, str | None]]:
    """The nearest first. Left out are the nodes that wait for the reader, and those that never run when it does."""
    graph = body.graph
    later, behind = _downstream(graph, reader), graph.behind.get(reader or "", {})
    for name in reversed(graph.order):
        exits, kind = behind.get(name, frozenset()), graph.nodes[name].type
        if name in later or (reader and not exits and graph.exclusive(reader, name)):
            continue
        if exits != {ERROR}:
            yield name, body.result(name, exits), kind
        if exits == {ERROR} or graph.nodes[name].reports_errors():
            yield f"errors.{name}", body.lookup([], "errors", name), kind
    yield from ((name, schema, None) for name, schema in body.given.items())
    if body.outer:
        hidden = {*graph.nodes, *body.given}
        yield from (one for one in _visible(body.outer.scope, body.outer.name) if one[0] not in hidden)


def _downstream(graph: Graph, name: str | None) -> set[str]:
    found, pending = set(), [name] if name else []
    while pending:
        if (current := pending.pop()) not in found:
            found.add(current)
            pending += graph.dependents[current]
    return found


def _with_fields(expression: str, schema: Schema, kind: str | None, depth: int) -> Iterator[InScope]:
    yield InScope(expression=expression, type=describe(schema), kind=kind, depth=depth)
    if schema.get("type") == "object" and depth < MAX_DEPTH:
        for name, part in schema.get("properties", {}).items():
            step = f".{name}" if name.isidentifier() else f"[{json.dumps(name, ensure_ascii=False)}]"
            yield from _with_fields(expression + step, part if isinstance(part, dict) else ANY, kind, depth + 1)
