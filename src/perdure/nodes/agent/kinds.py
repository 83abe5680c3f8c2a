"""The kinds of tool that an agent can have. A new kind is one class and one line in `_KINDS`."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any

from perdure.core.check import Check, Place
from perdure.core.flow import Program
from perdure.core.graph import Graph
from perdure.core.requests import Request
from perdure.core.step import Step
from perdure.core.types import BOOLEAN, STRING, array_of, object_of
from perdure.core.values import Value, fields, inline, length_of, part_of
from perdure.nodes.approval import Approval
from perdure.nodes.flow import Subflow, conforming
from perdure.nodes.retrieve import BASE_NAME, BASE_NAME_RULE, MAX_QUERY_CHARS

FLOW = "flow:"
KNOWLEDGE = "knowledge:"
ASK = "ask_user"
PLAN = "update_plan"


def covers(pattern: str, name: str) -> bool:
    """`mcp:SERVER` stands for all of that server's tools."""
    return pattern == name or fnmatchcase(name, pattern) or name.startswith(f"{pattern}/")


class Kind:
    """A call comes back to `resume` with its stage, which is the end of its key, until that gives the result.

    A result is an object with `data`, which is not to be obeyed, or with `said`, the words of a person or of ours.
    """

    listed = False
    """Whether a worker knows its signature. If not, `describe` gives it."""

    def check(self, check: Check, place: Place, name: str) -> None:
        """Report a name that leads nowhere."""

    def describe(self, step: Step, name: str) -> dict[str, Any]:
        raise NotImplementedError

    def begin(self, step: Step, key: str, name: str, args: Value, *, approved: bool) -> Value | None:
        raise NotImplementedError

    def resume(self, step: Step, key: str, name: str, stage: str, value: Value) -> Value | None:
        return fields(data=value)


class _Function(Kind):
    """A Python function, or a tool of an MCP server."""

    listed = True

    def check(self, check: Check, place: Place, name: str) -> None:
        whole_server = name.startswith("mcp:") and "/" not in name
        check.tool(place, f"{name}/*" if whole_server else name, asks=True)

    def begin(self, step: Step, key: str, name: str, args: Value, *, approved: bool) -> None:
        # The model acts on a failure, so a retry of the run must see the same one.
        step.call("tool", fields(tool=inline(name), args=args), key, approved=approved or None, keep_failure=True)


class _Flow(Kind):
    def check(self, check: Check, place: Place, name: str) -> None:
        check.flow(place, name.removeprefix(FLOW))

    def describe(self, step: Step, name: str) -> dict[str, Any]:
        key = step.subflow_key(name.removeprefix(FLOW))
        flow = step.program.flows[key]
        unasked = list(dict.fromkeys(_unasked(step.program, key, flow.graph, {key})))
        about = {"name": name, "description": flow.description or "", "parameters": flow.input_schema}
        return about | {"effect": "write" if None in unasked else "read", "reaches": [one for one in unasked if one]}

    def begin(self, step: Step, key: str, name: str, args: Value, *, approved: bool) -> None:
        schema = step.subflow(name.removeprefix(FLOW)).input_schema
        step.evaluate(conforming(value=args, schema=inline(schema)), f"{key}:inputs")

    def resume(self, step: Step, key: str, name: str, stage: str, value: Value) -> Value | None:
        if stage == "outputs":
            return fields(data=value)
        if stage == "inputs":
            step.enter(name.removeprefix(FLOW), value, key)
        else:
            step.evaluate(value, f"{key}:outputs")
        return None


def _unasked(program: Program, flow: str, graph: Graph, seen: set[str]) -> Iterator[str | None]:
    """The tools that a flow can call before any approval of its own. None is a write that is no tool."""
    for name, node in graph.nodes.items():
        behind = graph.behind[name].items()
        if any(isinstance(graph.nodes[fork], Approval) and exits == {"approved"} for fork, exits in behind):
            continue
        if name in graph.bodies:
            yield from _unasked(program, flow, graph.bodies[name], seen)
        for tool in [FLOW + node.flow] if isinstance(node, Subflow) else node.unasked_writes():
            if tool is None or kind_of(tool).listed:
                yield tool
            elif tool.startswith(FLOW) and (key := program.links[flow][tool.removeprefix(FLOW)]) not in seen:
                seen.add(key)
                yield from _unasked(program, key, program.flows[key].graph, seen)


class _Knowledge(Kind):
    def check(self, check: Check, place: Place, name: str) -> None:
        if not re.fullmatch(BASE_NAME, name.removeprefix(KNOWLEDGE)):
            check.problem(place, "unknown_tool", f"'{name}' can't name a knowledge base.", BASE_NAME_RULE)

    def describe(self, step: Step, name: str) -> dict[str, Any]:
        description = (
            f"Search the documents of '{name.removeprefix(KNOWLEDGE)}' with a question or keywords. "
            "Gives the best passages, each with its source."
        )
        query = {**STRING, "minLength": 1, "maxLength": MAX_QUERY_CHARS}
        return {"name": name, "description": description, "parameters": object_of({"query": query})}

    def begin(self, step: Step, key: str, name: str, args: Value, *, approved: bool) -> None:
        request = fields(knowledge=inline(name.removeprefix(KNOWLEDGE)), query=part_of(args, "query"))
        step.call("retrieve", request, key, keep_failure=True)

    def resume(self, step: Step, key: str, name: str, stage: str, value: Value) -> Value | None:
        return fields(data=value) if length_of(value) else inline({"said": "No passage is relevant to that query."})


class _Ask(Kind):
    def describe(self, step: Step, name: str) -> dict[str, Any]:
        description = "Ask the user one question and wait for the answer. Use it for what no other tool can find."
        question = {**STRING, "minLength": 1, "maxLength": 10_000}
        return {"name": name, "description": description, "parameters": object_of({"question": question})}

    def begin(self, step: Step, key: str, name: str, args: Value, *, approved: bool) -> None:
        step.peek(args, f"{key}:question")

    def resume(self, step: Step, key: str, name: str, stage: str, value: Value) -> Value | None:
        if stage == "question":
            step.ask(Request.of("ask", value["is"]["question"], accepts=STRING), key)
            return None
        return inline({"said": f"The user answered: {value['is']['data']}"})


class _Plan(Kind):
    def describe(self, step: Step, name: str) -> dict[str, Any]:
        description = "Write down your whole plan. Call it again to tick off steps or to change them."
        one = object_of({"step": {**STRING, "maxLength": 1000}, "done": {**BOOLEAN, "default": False}})
        steps = {**array_of(one), "minItems": 1, "maxItems": 100}
        return {"name": name, "description": description, "parameters": object_of({"steps": steps})}

    def begin(self, step: Step, key: str, name: str, args: Value, *, approved: bool) -> Value:
        step.memo["plan"] = args
        return inline({"said": "The plan is approved." if approved else "The plan is saved."})


_KINDS: dict[str, Kind] = {FLOW: _Flow(), KNOWLEDGE: _Knowledge(), ASK: _Ask(), PLAN: _Plan()}
_FUNCTION = _Function()


def kind_of(name: str) -> Kind:
    prefix, colon, _ = name.partition(":")
    return _KINDS.get(prefix + colon, _FUNCTION)
