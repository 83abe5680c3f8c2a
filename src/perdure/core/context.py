"""What a person needs beside a request: how the run got here, and what an approval would set off."""

from collections import deque
from contextlib import suppress
from typing import Any

from perdure.core.graph import Graph, uses_of
from perdure.core.plain import as_text, to_plain
from perdure.core.run import Run
from perdure.core.scopes import rendering
from perdure.core.state import Scope
from perdure.core.values import Deferred, Value, evaluate, fingerprint, inline
from perdure.errors import PerdureError

MOST = 12
PREVIEW_CHARS = 200
_APPROVED = frozenset({"approved"})


def describe_context(run: Run, step_id: str) -> dict[str, Any]:
    running = run.state.steps[step_id]
    scope = run.state.scopes[running.scope]
    graph = run.program.graph(scope.flow, scope.path)
    effects = _effects(graph, scope, running.node)
    shown = {"trail": _trail(run, step_id), "effects": effects[: MOST * 4]}
    return {"node": running.node, **shown, "marks": _marks(effects, running.node)}


def _marks(effects: list[dict[str, Any]], approval: str) -> dict[str, str | None]:
    """A fingerprint of each call and argument, to tell in a retry or a fork if an approval still covers them."""
    marks: dict[str, str | None] = {}
    for effect in effects:
        marks[effect["node"]] = fingerprint(effect["does"])
        for name, value in effect["args"].items():
            marks[f"{effect['node']}.{name}"] = _mark(value, approval)
    return marks


def _mark(value: Value, approval: str) -> str | None:
    if "is" in value and uses_of(value["is"]):
        return None
    if approval not in uses_of(value.get("render")):
        # Evaluated, so that a change to an input that it does not read leaves it the same.
        with suppress(Deferred, PerdureError):
            return fingerprint(to_plain(evaluate(value)))
    return fingerprint(value)


def _preview(value: Value) -> str:
    if "is" not in value:
        return f"({value['size']:,} bytes)" if "size" in value else ""
    text = as_text(value["is"])
    return text if len(text) <= PREVIEW_CHARS else text[: PREVIEW_CHARS - 1] + "…"


def _trail(run: Run, step_id: str | None) -> list[dict[str, Any]]:
    """The nearest steps that this one needed, through the bodies around it, with the earliest first."""
    trail: list[dict[str, Any]] = []
    while step_id is not None and len(trail) < MOST:
        running = run.state.steps[step_id]
        scope = run.state.scopes[running.scope]
        graph = run.program.graph(scope.flow, scope.path)
        found: dict[str, None] = {}
        queue = deque(graph.before[running.node])
        while queue and len(trail) + len(found) < MOST:
            if (name := queue.popleft()) not in found and scope.ended[name].exits:
                found[name] = None
                queue.extend(graph.before[name])
        order = list(scope.ended)
        trail[:0] = [
            {"step": running.scope + name, "exits": [e for e in ended.exits if e], "result": _preview(ended.result)}
            for name in sorted(found, key=order.index)
            for ended in [scope.ended[name]]
        ]
        step_id = scope.step
    return trail


def _effects(graph: Graph, scope: Scope, approval: str) -> list[dict[str, Any]]:
    """The calls behind an approval. An argument that hangs on a later result stays as it is written."""
    known = scope.names | {name: ended.result for name, ended in scope.ended.items() if ended.exits}

    def argument(template: Any) -> Value:
        ready = all(name in known or name == approval for name in uses_of(template))
        return rendering(template, known) if ready else inline(template)

    effects = []
    for name in graph.order:
        if graph.behind[name].get(approval) == _APPROVED and (action := graph.nodes[name].action()):
            args = action[1] if isinstance(action[1], dict) else {"args": action[1]}
            effects.append(
                {"node": name, "does": action[0], "args": {key: argument(part) for key, part in args.items()}}
            )
    return effects
