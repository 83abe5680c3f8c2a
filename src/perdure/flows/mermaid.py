"""A program as a Mermaid flowchart."""

import re
from collections.abc import Iterator
from itertools import count

from perdure.core.flow import Program
from perdure.core.graph import Graph

_SHAPES = {
    "branch": ("{", "}"),
    "classify": ("{", "}"),
    "approval": ("([", "])"),
    "ask": ("([", "])"),
    "flow": ("[[", "]]"),
}


def to_mermaid(program: Program) -> str:
    """Bodies and sub-flows are boxes, exits label their arrows, and a dotted arrow survives a skip."""
    ids = (f"n{number}" for number in count(1))
    boxes = {key: next(ids) for key in program.flows if key != program.root}
    lines = ["flowchart TD"]
    for key, flow in program.flows.items():
        called = {written: boxes[to] for written, to in program.links.get(key, {}).items() if to in boxes}
        arrows: list[str] = []
        drawn = list(_draw(flow.graph, ids, called, arrows))
        lines += _indent([*(_box(boxes[key], f"flow {key}", drawn) if key in boxes else drawn), *arrows])
    return "\n".join(lines) + "\n"


def _text(words: str) -> str:
    return '"' + re.sub(r"[^\w .,()-]", lambda found: f"#{ord(found[0])};", words) + '"'


def _indent(lines: list[str]) -> list[str]:
    return [f"  {line}" for line in lines]


def _box(box: str, title: str, lines: list[str]) -> list[str]:
    return [f"subgraph {box} [{_text(title)}]", *_indent(lines), "end"]


def _draw(graph: Graph, ids: Iterator[str], called: dict[str, str], arrows: list[str]) -> Iterator[str]:
    """Arrows are gathered apart, since one written inside a box pulls both its ends in."""
    own = {name: next(ids) for name in graph.nodes}
    for name, node in graph.nodes.items():
        title = f"{name} ({node.type})"
        if name in graph.bodies:
            yield from _box(own[name], title, list(_draw(graph.bodies[name], ids, called, arrows)))
        else:
            opening, closing = _SHAPES.get(node.type, ("[", "]"))
            yield f"{own[name]}{opening}{_text(title)}{closing}"
        arrows += [f"{own[name]} -.-o {called[written]}" for _, written in node.subflows() if written in called]
        drawn = set()
        for need in graph.needs[name]:
            if (need.node, need.exits) not in drawn:
                drawn.add((need.node, need.exits))
                exits = [exit_ for exit_ in (*graph.nodes[need.node].exits(), "error") if exit_ in need.exits]
                label = f"|{_text(', '.join(exits))}|" if exits else ""
                arrows.append(f"{own[need.node]} {'-.->' if need.soft else '-->'}{label} {own[name]}")
