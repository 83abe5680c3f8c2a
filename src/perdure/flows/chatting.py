"""What a session needs to know of a flow: whether it can chat, how much history it wants, and what may stream."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from jinja2 import nodes as jinja

from perdure.core.expressions import ExpressionError
from perdure.core.expressions.syntax import parse
from perdure.core.flow import Flow, Program
from perdure.errors import InvalidError
from perdure.flows.loader import walk_nodes
from perdure.nodes import Join, Llm, Value
from perdure.nodes.history import History
from perdure.nodes.prompting import Prompting

MESSAGE = "message"
REPLY = "reply"


def can_chat(flow: Flow) -> bool:
    wanted = flow.input_schema["properties"].get(MESSAGE)
    return wanted is not None and "string" in wanted.get("type", "string")


def check_can_chat(flow: Flow) -> None:
    if not can_chat(flow):
        fix = f"Give it the input '{MESSAGE}: string' and the output '{REPLY}'."
        raise InvalidError("not_a_chat", f"The flow '{flow.name}' can't take messages. {fix}")


def histories(program: Program) -> list[tuple[History, str | None]]:
    """What each node that asks for history wants, and its model."""
    return [
        (wanted, node.model or flow.defaults.model)
        for flow in program.flows.values()
        for _, node in walk_nodes(flow.nodes)
        if isinstance(node, Prompting) and (wanted := node.wanted_history)
    ]


def speaking_steps(flow: Flow) -> set[str]:
    """The steps whose text is the reply as it stands. A draft that something checks or chooses is not among them."""

    def behind(name: str | None) -> Iterator[str]:
        if name is None or (node := flow.nodes.get(name)) is None:
            return
        if any(flow.nodes[later].exits() for later in flow.graph.dependents[name]):
            return
        if isinstance(node, Llm) and node.answer_schema() is None and node.cite is None:
            yield name
        elif node.after or node.if_ is not True:
            return
        elif isinstance(node, Value):
            yield from behind(_bare_name(node.value))
        elif isinstance(node, Join):
            for at, wire in enumerate(node.of):
                # An earlier alternative wins if it finishes too.
                if all(flow.graph.exclusive(wire, other.partition(".")[0]) for other in node.of[:at]):
                    yield from behind(wire)

    return set(behind(_bare_name(flow.outputs.get(REPLY))))


def _bare_name(template: Any) -> str | None:
    if isinstance(template, str):
        with suppress(ExpressionError):
            if isinstance(tree := parse(template).tree, jinja.Name):
                return tree.name
    return None
