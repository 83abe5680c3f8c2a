"""What a flow means, by the rules of docs/flows.md: one node at a time, with no state, tasks or references.

It imports nothing from the product, and reads the generator's tree rather than the flow file.
"""

import json
import zlib
from dataclasses import dataclass, field

from tests.kit.random_flows import LABELS, Read

ABSENT = object()


class Failed(Exception):
    """Holds every failure of a body. Steps race, so any one of them may be the first."""

    def __init__(self, *causes):
        self.causes = set(causes)


class Unsure(Exception):
    """The flow reads the code of a failure that depends on a race."""


@dataclass
class End:
    """With no exits, the node was skipped."""

    exits: set = field(default_factory=set)
    result: object = None
    codes: set | None = None


def as_text(value):
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))


class World:
    """Models, tools and people. What each says depends only on the step and on what it is asked."""

    def __init__(self, seed):
        self.seed = seed

    def roll(self, *about):
        return zlib.crc32(repr((self.seed, *about)).encode()) // 7

    def answer(self, step, text):
        """None for a failure. Some answers are long enough to travel by reference."""
        roll = self.roll(step, text)
        return None if roll % 9 == 0 else str(roll) * (300 if roll % 5 == 0 else 1)

    def scores(self, step, text):
        roll = self.roll(step, text)
        return {"a": (0.9, 0.7, 0.1)[roll % 3], "b": (0.8, 0.2)[roll // 3 % 2]}

    def verdict(self, step):
        return ("approved", "approved", "approved", "rejected", "expired")[self.roll(step) % 5]

    def decided(self, verdict, text):
        votes = [{"by": "ada", "comment": "", "at": "2030-03-17T17:46:40.000Z"}] * (verdict == "approved")
        by = "" if verdict == "expired" else "ada"
        return {"decision": verdict, "by": by, "comment": "", "votes": votes, "data": {"value": text}}


def normal_exits(node):
    return {"approval": {"approved"}, "classify": {*LABELS}, "branch": {*LABELS, "otherwise"}}.get(node.kind, {""})


def skips_failures(node):
    return node.kind == "map" and node.flag


def reads_of(node):
    """All that a node reads from beside it or further out. What only a body's result reads does not skip the node."""
    tests = [node.condition, *(node.tests if node.kind == "branch" else [])]
    reads = [*node.text.reads, *(read for test in tests if test for read in test.text.reads)]
    if node.kind in ("map", "loop"):
        reads += [read for inner in node.body.values() for read in reads_of(inner)]
        closing = [*node.result.reads, *(read for test in node.tests for read in test.text.reads)]
        reads += [Read(read.name, True, read.error) for read in closing]
    return [read for read in reads if read.name not in node.body]


class Reference:
    def __init__(self, world):
        self.world = world
        self.calls = {}
        """The text of every call that a run may make, by its id."""
        self.needed = set()
        """Those that it must make: no failure beside them can get there first."""
        self.steps = {}
        self.standing = {}

    def run(self, nodes, outputs, x):
        return self.body(nodes, outputs, {Read("inputs.x"): x}, "")

    def body(self, nodes, outputs, outer, prefix):
        ends, causes, needed = {}, set(), set(self.needed)
        for name, node in nodes.items():
            earlier = {wire[0] for wire in (*node.after, *node.of)} | {read.name for read in reads_of(node)}
            if all(other in ends for other in earlier & nodes.keys()):
                try:
                    ends[name] = self.step(nodes, name, ends, outer, prefix + name)
                    self.steps[prefix + name] = ends[name].exits
                except Failed as failed:
                    causes |= failed.causes
        if causes:
            self.needed = needed
            raise Failed(*causes)
        return {key: self.output(nodes, text, ends, outer) for key, text in outputs.items()}

    def output(self, nodes, text, ends, outer):
        hard = {read.name for read in text.reads if not read.soft and not read.error} & nodes.keys()
        names = outer | self.readable(nodes, text.reads, ends, self.behind(nodes, [(name, None) for name in hard]))
        return self.render(text, names)

    def behind(self, nodes, wires, joined=None):
        """For each earlier node, the exits that these wires, all holding at once, leave open to it."""
        paths = [joined or {}, *(self.behind_node(nodes, name) for name, _ in wires)]
        paths += [{name: {exit_}} for name, exit_ in wires if exit_]
        found = {}
        for name, exits in (pair for path in paths for pair in path.items()):
            several = nodes[name].kind == "classify" and nodes[name].flag and name in found
            both = several and exits & {*LABELS} and found[name] & {*LABELS}
            found[name] = found[name] | exits if both else found.get(name, exits) & exits
        return found | {name: self.meant(nodes, name, found) for name, exit_ in wires if not exit_}

    def meant(self, nodes, name, behind):
        """The normal end, unless the reader stands behind other exits only."""
        open_ = behind.get(name, normal_exits(nodes[name]))
        return open_ & normal_exits(nodes[name]) or open_

    def behind_node(self, nodes, name):
        node = nodes[name]
        if id(node) not in self.standing:
            either = [
                self.behind_node(nodes, other) | {other: {exit_} if exit_ else normal_exits(nodes[other])}
                for other, exit_ in node.of
            ]
            common = set.intersection(*map(set, either)) if either else ()
            joined = {other: set().union(*(path[other] for path in either)) for other in common}
            self.standing[id(node)] = self.behind(nodes, self.wires(nodes, node), joined)
        return self.standing[id(node)]

    def wires(self, nodes, node):
        hard = [read for read in reads_of(node) if not read.soft and read.name in nodes]
        return node.after + [(r.name, "error" if r.error and not skips_failures(nodes[r.name]) else None) for r in hard]

    def readable(self, nodes, reads, ends, behind):
        names = {}
        for read in (read for read in reads if read.name in nodes):
            end = ends[read.name]
            if read.error and end.codes:
                names[Read(read.name, error=True)] = end.codes
            elif not read.error and end.exits & self.meant(nodes, read.name, behind):
                names[Read(read.name)] = end.result
        return names

    def render(self, text, names):
        """None if it reads what is not there."""
        parts = [text.tag]
        for read in text.reads:
            value = names.get(Read(read.name, error=read.error), ABSENT)
            if value is ABSENT and not read.soft:
                return None
            if isinstance(value, set) and len(value) > 1:
                raise Unsure
            value = next(iter(value)) if isinstance(value, set) else value
            parts.append("-" if read.soft and value in (None, ABSENT) else as_text(value))
        return "".join(parts)

    def holds(self, test, text):
        return text is not None and len(text) % test.modulus != 0

    def step(self, nodes, name, ends, outer, step):
        node, behind = nodes[name], self.behind_node(nodes, name)
        for other, exit_ in self.wires(nodes, node):
            if not ends[other].exits & ({exit_} if exit_ else behind[other]):
                return End()
        names = outer | self.readable(nodes, reads_of(node), ends, behind)
        if node.condition and not self.holds(node.condition, self.render(node.condition.text, names)):
            return End()
        wires = [wire for other in nodes.values() for wire in (*self.wires(nodes, other), *other.of)]
        wired = {*node.ends, *(exit_ for other, exit_ in wires if other == name)}
        try:
            end = self.join(nodes, node, ends) if node.kind == "join" else self.act(node, names, step)
        except Failed as failed:
            codes = {code for _, code in failed.causes}
            if "error" in wired:
                return End({"error"}, None, codes)
            if node.fallback is None:
                raise
            if node.kind == "classify":
                return End({"b"}, {"label": "b", "confidence": 0} | ({"labels": ["b"]} if node.flag else {}), codes)
            return End({"b" if node.kind == "branch" else ""}, node.fallback, codes)
        if loose := end.exits - wired - normal_exits(node) - {"rejected"}:
            raise Failed((step, *loose))
        return end

    def join(self, nodes, node, ends):
        for name, exit_ in node.of:
            if ends[name].exits & ({exit_} if exit_ else normal_exits(nodes[name])):
                return End({""}, ends[name].result)
        return End()

    def act(self, node, names, step):
        text = self.render(node.text, names)
        verdict = self.world.verdict(f"{step.split('.')[-1]} {len(text)}" if node.kind == "event" else step)
        match node.kind:
            case "value":
                return End({""}, text)
            case "sleep":
                return End({""})
            case "tool" | "llm" | "code":
                return End({""}, self.call(step, text))
            case "pay":
                return End({""}, self.call(step, len(text)))
            case "http":
                return End({""}, {"status": 200, "body": self.call(step, text)})
            case "branch":
                held = (self.holds(test, self.render(test.text, names)) for test in node.tests)
                case = next((label for label, true in zip(LABELS, held, strict=True) if true), "otherwise")
                return End({case}, case)
            case "classify":
                self.call(step, text)
                scores = self.world.scores(step, text)
                ranked = sorted(scores, key=scores.get, reverse=True)[: 2 if node.flag else 1]
                kept = [label for label in ranked if scores[label] >= 0.5]
                result = {"label": ranked[0], "confidence": scores[ranked[0]]} | ({"labels": kept} if node.flag else {})
                return End({*kept} or {"otherwise"}, result)
            case "approval":
                return End({verdict}, self.world.decided(verdict, text))
            case "ask" | "event" if verdict == "expired":
                return End({"expired"})
            case "ask" | "event":
                return End({""}, f"{step} on {len(text)}")
            case "flow":
                return End({""}, self.body(node.body, {"out": node.result}, {Read("inputs.x"): text}, f"{step}."))
            case "loop":
                return self.loop(node, names, step)
            case "map":
                return self.map(node, names, step, text)

    def call(self, step, text):
        self.calls[step] = text
        self.needed.add(step)
        if (answer := self.world.answer(step, text)) is None:
            raise Failed((step, "refused"))
        return answer

    def loop(self, node, names, step):
        result = None
        for number in range(1, node.count + 1):
            closing = {"result": node.result} | ({"until": node.tests[0].text} if node.tests else {})
            given = {Read("round"): number, Read("previous"): result}
            done = self.body(node.body, closing, names | given, f"{step}.{number}.")
            result = done["result"]
            if node.tests and self.holds(node.tests[0], done["until"]):
                return End({""}, result)
        return End({"exhausted" if node.tests else ""}, result)

    def map(self, node, names, step, text):
        results, causes, failures, needed = [], set(), 0, set(self.needed)
        for index in range(node.count):
            given = {Read("item"): f"{text}{index}", Read("index"): index}
            try:
                results.append(self.body(node.body, {"": node.result}, names | given, f"{step}.{index}.")[""])
            except Failed as failed:
                results.append(None)
                causes, failures = causes | failed.causes, failures + 1
        if failures and not node.flag:
            self.needed = needed
            raise Failed(*causes)
        if failures and failures == node.count:
            raise Failed((step, "items_failed"))
        return End({""}, results, {"items_failed" if failures else ""} if node.flag else None)
