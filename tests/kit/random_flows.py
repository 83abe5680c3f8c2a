"""Random nested flows, held as a small tree that prints as flow files and that the reference can run.

Every result is text, or becomes text when it is read, so a value records the whole path that made it.
"""

import json
import random
from dataclasses import dataclass, field

LABELS = ("a", "b")
LEAVES = ("value", "tool", "tool", "llm", "code", "http", "pay", "branch", "branch", "classify", "join", "join")
WAITS = ("approval", "approval", "ask", "event", "sleep")
HOLDERS = ("map", "loop", "flow")
EXITS = {
    "branch": (*LABELS, "otherwise"),
    "classify": (*LABELS, "otherwise"),
    "approval": ("approved", "rejected", "expired"),
    "ask": ("expired",),
    "event": ("expired",),
    "loop": ("exhausted",),
}


@dataclass(frozen=True)
class Read:
    """`{{ name }}`, or with `error`, `{{ errors.name.code }}`. A soft one has a default."""

    name: str
    soft: bool = False
    error: bool = False

    def __str__(self):
        path = f"errors.{self.name}.code" if self.error else self.name
        return f"({path} | default('-'))" if self.soft else path


@dataclass
class Text:
    tag: str
    reads: list[Read]

    def expression(self):
        return " ~ ".join([repr(self.tag), *map(str, self.reads)])

    def __str__(self):
        return "{{ " + self.expression() + " }}"


@dataclass
class Test:
    """True unless the text's length is a multiple of `modulus`."""

    text: Text
    modulus: int

    def __str__(self):
        return f"({self.text.expression()}) | length % {self.modulus} != 0"


@dataclass
class Node:
    kind: str
    text: Text
    after: list[tuple[str, str | None]] = field(default_factory=list)
    of: list[tuple[str, str | None]] = field(default_factory=list)
    ends: list[str] = field(default_factory=list)
    condition: Test | None = None
    tests: list[Test] = field(default_factory=list)
    """A branch's cases, or a loop's `until`."""
    fallback: object = None
    body: dict[str, Node] = field(default_factory=dict)
    result: Text | None = None
    count: int = 0
    flag: bool = False
    """A map skips failures; a classify gives several labels."""

    def exits(self):
        return EXITS.get(self.kind, ())


class Maker:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.named = 0

    def flow(self):
        nodes = self.body(["inputs.x"], 0, self.random.randint(2, 7))
        return nodes, {name: self.text([name] if at % 2 else list(nodes), 1) for at, name in enumerate(nodes)}

    def chance(self, odds):
        return self.random.random() < odds

    def text(self, visible, least=0):
        names = self.random.sample(visible, min(len(visible), self.random.choice((least, 1, 1, 2))))
        reads = [Read(name, self.chance(0.35), name[0] == "n" and self.chance(0.08)) for name in names]
        return Text("t" * self.random.randint(1, 3), reads)

    def test(self, visible, modulus):
        return Test(self.text(visible), modulus)

    def wires(self, nodes, count):
        forks = [name for name in nodes if nodes[name].exits()]
        names = [self.random.choice(forks if forks and self.chance(0.5) else list(nodes)) for _ in range(count)]
        return [(name, self.random.choice((None, None, "error", *nodes[name].exits() * 2))) for name in names]

    def body(self, outer, depth, size):
        nodes = {}
        for _ in range(size):
            node = self.node(nodes, outer, depth)
            self.named += 1
            nodes[f"n{self.named}"] = node
        return nodes

    def node(self, nodes, outer, depth):
        pick, visible = self.random.choice, [*nodes, *nodes, *outer]
        kind = pick((*LEAVES, *WAITS, *HOLDERS * (2 - depth)))
        approvals = [name for name in nodes if nodes[name].kind == "approval"]
        if self.chance(0.25) and (approvals or not (nodes or depth)):
            kind = pick(("pay", "join")) if approvals else "approval"
        if (kind == "join" and not nodes) or (kind == "pay" and not approvals and self.chance(0.7 if depth else 0.95)):
            kind = "tool"
        node = Node(kind, Text("", []) if kind in ("join", "branch", "loop", "sleep") else self.text(visible))
        if nodes and self.chance(0.5):
            node.after = self.wires(nodes, pick((1, 1, 1, 2)))
        if approvals and kind in ("pay", *HOLDERS) and self.chance(0.6):
            node.after.append((pick(approvals), pick((None, "approved"))))
        if self.chance(0.15):
            node.condition = self.test(visible, 3)
        node.ends = [exit_ for exit_ in node.exits() if kind in ("branch", "classify") or self.chance(0.7)]
        node.flag, node.count = self.chance(0.5), pick((1, 2, 3))
        if kind == "join":
            node.of = self.wires(nodes, pick((1, 2, 2, 3)))
        elif kind == "branch":
            node.tests = [self.test(visible, 2) for _ in LABELS]
        elif kind in HOLDERS:
            given = {"map": ["item", "index"], "loop": ["round", "previous"], "flow": ["inputs.x"]}[kind]
            inside = given if kind == "flow" else [*given, *dict.fromkeys(visible)]
            node.body = self.body(inside, depth + 1, pick((1, 2, 3)))
            node.result = self.text([*node.body] * 3 + inside, 1)
            if kind == "loop" and self.chance(0.7):
                node.tests = [self.test([*node.body, *inside], 2)]
            if kind == "map":
                node.count = pick((0, 1, 2, 3, 5))
        spares = {"tool": "spare", "llm": "spare", "loop": "spare", "map": ["spare"], "branch": "b", "classify": "b"}
        if kind in spares and self.chance(0.15):
            node.fallback = spares[kind]
        elif self.chance(0.4):
            node.ends.append("error")
        return node


def write_flows(folder, nodes, outputs, name="main"):
    """Write a flow and its sub-flows, with their nodes in a shuffled order."""
    flow = {"name": name, "inputs": {"x": "string"}, "nodes": _nodes(folder, nodes)}
    flow["outputs"] = {key: str(text) for key, text in outputs.items()}
    path = folder / f"{name}.yaml"
    path.write_text(json.dumps(flow, indent=1))
    return path


def _nodes(folder, nodes):
    names = random.Random(len(nodes)).sample(list(nodes), len(nodes))
    return {name: _settings(folder, name, nodes[name]) | _shared(nodes[name]) for name in names}


def _wires(wires):
    return [name if exit_ is None else f"{name}.{exit_}" for name, exit_ in wires]


def _shared(node):
    given = {"after": _wires(node.after), "ends": node.ends, "if": node.condition and str(node.condition)}
    return {key: value for key, value in {**given, "fallback": node.fallback}.items() if value}


def _settings(folder, name, node):
    text, kind = str(node.text), node.kind
    body = {"nodes": _nodes(folder, node.body), "result": str(node.result)} if kind in ("map", "loop") else {}
    until = {"until": str(node.tests[0])} if node.tests else {}
    if kind == "flow":
        write_flows(folder, node.body, {"out": node.result}, name)
    items = [f"{text}{index}" for index in range(node.count)] or "{{ [] if (" + node.text.expression() + ") else [] }}"
    return {
        "value": {"type": "value", "value": text},
        "tool": {"type": "tool", "tool": "tests.kit.tools.echo", "args": {"value": text}},
        "pay": {
            "type": "tool",
            "tool": "tests.kit.tools.pay",
            "args": {"amount": text[:3] + f"({text[3:-3]}) | length }}}}"},
        },
        "llm": {"type": "llm", "prompt": text},
        "code": {"type": "code", "code": "value", "args": {"value": text}},
        "http": {"type": "http", "url": "http://shop.example/", "query": {"value": text}},
        "branch": {"type": "branch", "cases": dict(zip(LABELS, map(str, node.tests), strict=False))},
        "classify": {"type": "classify", "text": text, "labels": dict.fromkeys(LABELS)}
        | {"min_confidence": 0.5, "multiple": node.flag},
        "join": {"type": "join", "of": _wires(node.of)},
        "approval": {"type": "approval", "title": "May I?", "data": {"value": text}, "timeout": "1h"},
        "ask": {"type": "ask", "title": "{{ (" + node.text.expression() + ") | length }}", "timeout": "1h"},
        "event": {"type": "wait", "event": name + " {{ (" + node.text.expression() + ") | length }}", "timeout": "1h"},
        "sleep": {"type": "wait", "for": "10m"},
        "flow": {"type": "flow", "flow": name, "inputs": {"x": text}},
        "map": {"type": "map", "over": items, "concurrency": 2, "on_error": "skip" if node.flag else "fail", **body},
        "loop": {"type": "loop", "max": node.count, **body} | until,
    }[kind]
