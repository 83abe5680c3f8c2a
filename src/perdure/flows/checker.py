"""Checking a body's nodes in order, each by its kind's own rule and by the rules that all nodes share."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

from perdure.config import FILE_NAME, Config
from perdure.core.expressions import ExpressionError, reads
from perdure.core.expressions.syntax import strings_in
from perdure.core.graph import ERROR, ERRORS, Graph, Need, split_wire
from perdure.core.node import Node
from perdure.core.requests import people_in
from perdure.core.signature import Signature
from perdure.core.types import ANY, INTEGER, NULL, STRING, Schema, array_of, object_of, optional
from perdure.core.values import evaluate, inline
from perdure.errors import PerdureError, suggest
from perdure.flows.document import Place
from perdure.flows.fitting import bounded, closed, is_exact
from perdure.flows.reach import Reach, Reaches
from perdure.flows.shape import Broken, words_in
from perdure.flows.source import FlowCall, Source
from perdure.flows.templates import Templates, UnknownName
from perdure.flows.wiring import Wiring
from perdure.nodes import Approval, Branch, Loop, Subflow
from perdure.tools.code_syntax import syntax_problem, undefined_names

Lookup = Callable[[str, str | None], Schema]

_CAUSE = {"code": STRING, "message": STRING, "node": ANY, "raw": ANY}
FAILURE = object_of(_CAUSE)
_FAILURES = object_of({**_CAUSE, "items": array_of(object_of({"index": INTEGER, **_CAUSE}))})
RUN = object_of({"id": STRING, "started_at": STRING, "scheduled_at": ANY, "session": ANY, "user": ANY})


class Body:
    """A flow's nodes, or those of a loop or a map. `outer` is the node that holds them."""

    def __init__(
        self,
        source: Source,
        config: Config,
        graph: Graph,
        given: Mapping[str, Schema],
        outer: NodeCheck | None = None,
    ) -> None:
        self.source = source
        self.config = config
        self.graph = graph
        self.given = given
        self.outer = outer
        self.base: Place = outer.place if outer else ()
        self.around: set[str] = outer.scope.visible if outer else set()
        self.visible: set[str] = {*graph.nodes, *given, *self.around}
        self.results: dict[str, Schema] = {}
        self.signatures: dict[str, Signature] = outer.scope.signatures if outer else {}
        entry = outer.reach if outer else Reach()
        hidden = {*graph.nodes, *given}
        known = frozenset(path for path in entry.known if path[0] not in hidden)
        always = outer is None or isinstance(outer.node, Loop)
        self.reaches = Reaches(graph, Reach(entry.guarded, entry.certain and always, known))

    def check(self) -> dict[str, Schema]:
        """The types of the body's outputs."""
        graph, ordered = self.graph, set(self.graph.order)
        wiring = Wiring(self.source, graph, self.base, set(self.given), self.around)
        faulty = set()
        for name in (*graph.order, *(name for name in graph.nodes if name not in ordered)):
            node = graph.nodes[name]
            unread = _unread_words(node)
            unknown = [used for used in graph.uses[name] if used.removeprefix(ERRORS) not in self.visible]
            wiring.excused |= unread
            if not wiring.check_node(name, node) or unread or unknown or name not in ordered:
                faulty.add(name)
            self.results[name] = bounded(NodeCheck(self, name, *self.reaches.arrive(name, name in faulty)).run())
        if "outputs" in self.source.unsure:
            wiring.excused |= words_in(self.source.document.data)
        wiring.check_paths(faulty)
        return {name: self.output(name, template) for name, template in graph.outputs.items()}

    def output(self, name: str, template: Any) -> Schema:
        needs, reach = self.graph.output_needs[name], self.reaches.entry
        for need in needs:
            reach = reach if need.soft else reach.also(self.reaches.leaving(need.node, need.exits))
        templates = Templates(self.source, self.base, partial(self.lookup, needs), reach.known)
        return bounded(templates.check((name,) if self.outer else ("outputs", name), template))

    def lookup(self, needs: list[Need], name: str, field: str | None) -> Schema:
        if name == "errors" and field is None:
            raise UnknownName("'errors' is read one node at a time.", "Write errors.NODE.message.")
        node = field if name == "errors" and field else name
        if node in self.graph.nodes and name == "errors":
            return _FAILURES if self.graph.nodes[node].reports_errors() or self.is_broken(node) else FAILURE
        if node in self.graph.nodes and node not in self.given:
            return self.result(node, next((need.exits for need in needs if need.node == node), frozenset()))
        if name in self.given:
            return self.given[name]
        if self.outer and node in self.around:
            return self.outer.lookup(name, field)
        raise UnknownName(f"there is no {'node' if field else 'name'} '{node}'.", self.hint(node))

    def is_broken(self, name: str) -> bool:
        return isinstance(self.graph.nodes[name], Broken)

    def hint(self, name: str) -> str:
        if holder := next((holder for holder, body in self.graph.bodies.items() if name in body.nodes), None):
            return f"It is inside '{holder}': pass it out through that node's 'result'."
        if name in self.source.flow.input_schema["properties"]:
            return f"Did you mean 'inputs.{name}'?"
        return suggest(name, sorted(self.visible))

    def result(self, name: str, exits: frozenset[str]) -> Schema:
        node = self.graph.nodes[name]
        if exits and exits <= {"expired", "dropped"} and not isinstance(node, Approval | Broken) and node.ASKS:
            return NULL
        if exits == {ERROR} and not isinstance(node, Broken):
            return NULL
        return self.results.get(name, ANY)


def _unread_words(node: Node) -> frozenset[str]:
    """The words in those parts of a node that could not be parsed, and so may hide any read."""
    if isinstance(node, Broken):
        return node.words | {""}
    words = frozenset().union(*map(_unread_words, node.body().values()))
    for text in strings_in([node.templates(), node.body_outputs()]):
        try:
            reads(text)
        except ExpressionError:
            words |= words_in(text) | {""}
    return words


class NodeCheck:
    """The `Check` that a node kind's rule talks to."""

    def __init__(self, scope: Body, name: str, waited: Reach, reach: Reach, node: Node | None = None) -> None:
        self.scope = scope
        self.source = scope.source
        self.name = name
        self.node = node or scope.graph.nodes[name]
        self.place: Place = () if node else (*scope.base, "nodes", name)
        self.waited = waited
        self.reach = reach
        self.lookup: Lookup = partial(scope.lookup, scope.graph.needs.get(name, []))
        self.is_write = False

    def run(self) -> Schema:
        node = self.node
        self.infer(("if",), node.if_)
        result = node.check(self)
        if isinstance(node, Approval) and is_exact(data := result["properties"]["data"]):
            self.source.data_types[".".join(map(str, self.place[1::2]))] = data
        if node.has_fallback:
            self.check_fallback(result)
        if node.cache is not None and (self.is_write or node.ASKS):
            cause = "A write" if self.is_write else f"A node of type {node.type}"
            self.problem(("cache",), "bad_cache", f"{cause} can't be cached: only a call that reads can.", "Remove it.")
        return result

    def check_fallback(self, result: Schema) -> None:
        node, place = self.node, ("fallback",)
        before = len(self.source.document.problems)
        if isinstance(node, Approval):
            self.problem(place, "bad_fallback", "An approval takes no fallback: only a person decides.", "Remove it.")
        elif self.is_write:
            fix = "Wire its 'error' exit instead."
            self.problem(place, "bad_fallback", "A write takes no fallback, which would pass for its success.", fix)
        elif ERROR in self.scope.graph.wired[self.name]:
            message = "With a fallback, the node never leaves by its 'error' exit, which is wired."
            self.problem(place, "bad_fallback", message, "Keep one of the two.")
        else:
            self.expect(place, node.fallback, node.fallback_type(result))
            fixed = len(self.source.document.problems) == before and not any(strings_in(node.fallback))
            if fixed and node.exits_for(evaluate(node.substitute(inline(node.fallback)))) is None:
                fix = f"Its exits are {', '.join(node.exits())}."
                self.problem(place, "bad_fallback", "The fallback names none of the node's exits.", fix)

    def problem(self, place: Place, code: str, message: str, fix: str | None = None) -> None:
        self.source.report((*self.place, *place), code, message, fix)

    def infer(self, place: Place, template: Any, names: dict[str, Schema] | None = None) -> Schema:
        return self.expect(place, template, ANY, names)

    def expect(self, place: Place, template: Any, wanted: Schema, names: dict[str, Schema] | None = None) -> Schema:
        def lookup(name: str, field: str | None) -> Schema:
            return names[name] if names and name in names else self.lookup(name, field)

        known = (self.waited if place == ("if",) else self.reach).known
        if isinstance(self.node, Branch) and place[0] == "cases":
            known |= self.scope.reaches.case(self.node, str(place[1]), taken=False)
        before = len(self.source.document.problems)
        found = Templates(self.source, self.place, lookup, known).check(place, template, wanted)
        # A wrong type is reported once, not again wherever it is used.
        return ANY if wanted and len(self.source.document.problems) > before else found

    def result_of(self, wire: str) -> Schema:
        name = split_wire(wire)[0]
        return self.scope.result(name, self.scope.graph.wire_exits(wire)) if name in self.scope.graph.nodes else ANY

    def body(self, names: dict[str, Schema]) -> dict[str, Schema]:
        return Body(self.source, self.scope.config, self.scope.graph.bodies[self.name], names, self).check()

    def flow(self, place: Place, written: str) -> tuple[Schema, Schema]:
        if (target := self.source.links.get(written)) is None:
            return ANY, ANY
        certain = self.reach.certain and isinstance(self.node, Subflow)
        self.source.calls.append(FlowCall((*self.place, *place), target, self.reach.guarded, certain))
        if not (inputs := target.inputs):
            return ANY, target.outputs
        # Null stands for an input that is left out.
        fields = {n: part if n in inputs["required"] else optional(part) for n, part in inputs["properties"].items()}
        return {**inputs, "properties": fields}, target.outputs

    def tool(self, place: Place, name: str, *, asks: bool = False) -> Signature | None:
        config = self.scope.config
        if name.startswith("mcp:"):
            server, _, tool = name.removeprefix("mcp:").partition("/")
            if not server or not tool:
                self.problem(place, "unknown_tool", f"'{name}' names no tool.", "Write mcp:SERVER/TOOL.")
            elif server not in config.mcp:
                fix = f"{suggest(server, config.mcp)} Declare it as [mcp.{server}].".strip()
                self.problem(place, "unknown_server", f"{FILE_NAME} has no MCP server '{server}'.", fix)
            elif place == ("tool",) and not _listed(tool, config.mcp[server].reads):
                self.writes(idempotent=_listed(tool, config.mcp[server].idempotent))
            return None
        # Imported late: a flow with no tool is checked without it.
        from perdure.tools.registry import find_tool

        if name not in self.scope.signatures:
            try:
                found = find_tool(name, config).signature
            except PerdureError as error:
                self.problem(place, error.code, error.message)
                return None
            self.scope.signatures[name] = replace(found, returns=closed(found.returns))
        signature = self.scope.signatures[name]
        if signature.approval and not asks and not self.reach.guarded:
            self.source.unapproved.append(((*self.place, *place), name))
        return signature

    def writes(self, *, idempotent: bool) -> None:
        self.is_write = True
        retry = self.node.retry
        if retry and retry.attempts > 1 and not idempotent:
            message = "This write is not idempotent, so a retry could do it twice."
            self.problem(
                ("retry",), "unsafe_retry", message, "Remove 'retry', or make the write idempotent and say so."
            )

    def secret(self, place: Place, name: str) -> None:
        if name not in self.scope.config.secrets:
            # The name is not repeated: people put the secret itself here.
            fix = f"{suggest(name, self.scope.config.secrets)} Declare it as [secrets.NAME].".strip()
            self.problem(place, "unknown_secret", f"'secret' names no secret of {FILE_NAME}.", fix)

    def people(self, names: Collection[str]) -> set[str]:
        return people_in(names, self.scope.config.groups)

    def rule(self, place: Place, rule: str) -> None:
        # Imported late: few flows have rules.
        from perdure.tools.rules import rule_problem

        if problem := rule_problem(rule):
            self.problem(place, "bad_rule", problem, "Correct it, or remove it.")

    def code(self, place: Place, source: str, given: Collection[str]) -> None:
        report = partial(self.source.report, (*self.place, *place))
        if problem := syntax_problem(source):
            hint = "End with the value, without 'return'." if "'return'" in problem[1] else None
            report("bad_code", f"The code can't run: {problem[1]}.", hint, problem[0])
            return
        for name, line in undefined_names(source, given).items():
            fix = suggest(name, given) or "Pass it in 'args', or import it."
            report("unknown_name", f"The code uses '{name}', which it is not given.", fix, line)


def _listed(tool: str, patterns: list[str]) -> bool:
    return any(fnmatchcase(tool, pattern) for pattern in patterns)
