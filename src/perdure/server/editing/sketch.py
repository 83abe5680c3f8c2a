"""A draft as far as it can be understood. A half-finished node still has its wires, its exits and its result's type."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, get_origin

from pydantic import ValidationError

from perdure.core.flow import Flow
from perdure.core.graph import Graph, split_wire
from perdure.core.node import Node
from perdure.flows.document import Document, Place
from perdure.flows.shape import Broken, build_flow
from perdure.server.editing.kinds import model_of
from perdure.server.routes.graphs import Drawing, DrawnEdge, draw

_BLANK = "_"


def nodes_in(holder: Any) -> dict[str, Any]:
    nodes = holder.get("nodes") if isinstance(holder, dict) else None
    return nodes if isinstance(nodes, dict) else {}


def wires_in(written: Any) -> list[str]:
    return [wire for wire in (written if isinstance(written, list) else [written]) if isinstance(wire, str)]


def split_place(place: Place) -> tuple[tuple[str, ...], Place]:
    """The names of the nodes that a place is in, and the rest of it."""
    depth = 0
    while len(place) > depth + 1 and place[depth] == "nodes":
        depth += 2
    return tuple(map(str, place[1:depth:2])), place[depth:]


def sketch(document: Document) -> Flow:
    """Raises FlowError if the document is no flow at all."""
    flow, _ = build_flow(document)
    return flow.model_copy(update={"nodes": _mended(nodes_in(document.data), flow.nodes)})


def _mended(written: dict[str, Any], built: Any) -> dict[str, Node]:
    return {name: _node(settings, built[name]) for name, settings in written.items()}


def _node(written: Any, built: Node) -> Node:
    inner = _mended(nodes_in(written), built.body()) if built.body() else {}
    if not isinstance(built, Broken):
        return built.model_copy(update={"nodes": inner}) if inner else built
    if model := model_of(written):
        required = {field.alias or name: field for name, field in model.model_fields.items() if field.is_required()}
        blanks = {key: {_BLANK: _BLANK} if get_origin(f.annotation) is dict else _BLANK for key, f in required.items()}
        stand_in = {"nodes": {_BLANK: Broken(type="broken")}} if "nodes" in required else {}
        with suppress(ValidationError):
            try:
                node = model.model_validate(blanks | written | stand_in)
            except ValidationError as error:
                wrong = {fault["loc"][0] for fault in error.errors() if fault["loc"]}
                node = model.model_validate(blanks | {k: v for k, v in written.items() if k not in wrong} | stand_in)
            return node.model_copy(update={"nodes": inner}) if inner else node
    after = wires_in(written.get("after")) if isinstance(written, dict) else []
    return built.model_copy(update={"type": written["type"] if model else "unknown", "after": after, "inner": inner})


def drawing_of(flow: Flow, data: Any) -> Drawing:
    return _completed(draw(flow.graph), flow.graph, data)


def _completed(drawing: Drawing, graph: Graph, holder: Any) -> Drawing:
    """Takes out what stood in for missing settings, and adds the wires of nodes that can't be put in order."""
    written = nodes_in(holder)
    drawing.nodes = [node for node in drawing.nodes if node.name in written]
    for node in drawing.nodes:
        node.summary = "" if node.summary == _BLANK else node.summary
        node.exits = [exit_ for exit_ in node.exits if exit_ != _BLANK]
        node.body = node.body and _completed(node.body, graph.bodies[node.name], written[node.name])
    exits = {node.name: node.exits for node in drawing.nodes}
    drawing.edges += _unordered_edges(graph)
    for edge in drawing.edges:
        edge.exit = edge.exit if edge.exit in exits.get(edge.source, ()) else None
    return drawing


def _unordered_edges(graph: Graph) -> Iterator[DrawnEdge]:
    for name in (name for name in graph.nodes if name not in graph.needs):
        node = graph.nodes[name]
        exits = dict(map(split_wire, (*node.after, *node.alternatives())))
        for source in graph.before[name]:
            yield DrawnEdge(source=source, target=name, exit=exits.get(source), soft=False)
