"""Scopes: one pass through a body or a flow. They open, give names to their steps, and end or are stopped."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from perdure.core import calls, inbox
from perdure.core.effects import Failure, Outcome
from perdure.core.graph import ERRORS, Need, Uses, uses_of
from perdure.core.run import Run
from perdure.core.state import Ended, Scope, Task
from perdure.core.values import NULL, Value, fields

MAX_DEPTH = 50
MAX_LIVE_NODES = 20_000

_uses_of_text = lru_cache(4096)(uses_of)


def is_met(scope: Scope, need: Need) -> bool:
    return not need.exits.isdisjoint(scope.ended[need.node].exits)


def bind(scope: Scope, uses: Uses, needs: Iterable[Need]) -> dict[str, Value]:
    """The values of the names that can be read. A node that was skipped, or left by another exit, has none."""
    met = {need.node for need in needs if is_met(scope, need)}
    names: dict[str, Value] = {}
    for name in uses:
        ended = scope.ended.get(name.removeprefix(ERRORS))
        if ended is None:
            value = scope.names.get(name)
        else:
            value = ended.error if name.startswith(ERRORS) else ended.result if name in met else None
        if value is not None:
            names[name] = value
    return names


def grouped(names: Mapping[str, Value]) -> dict[str, Value]:
    """The same names as an expression sees them, with each `errors.NODE` a field of `errors`."""
    plain = {name: value for name, value in names.items() if not name.startswith(ERRORS)}
    errors = {name.removeprefix(ERRORS): value for name, value in names.items() if name not in plain}
    return plain | {"errors": {"fields": errors}} if errors else plain


def rendering(template: Any, names: Mapping[str, Value]) -> Value:
    if template is None:
        return NULL
    uses = _uses_of_text(template) if isinstance(template, str) else uses_of(template)
    return {"render": template, "with": grouped({name: names[name] for name in uses if name in names})}


def open_scope(
    run: Run,
    scope_id: str,
    flow: str,
    path: list[str],
    names: dict[str, Value],
    step: str | None,
    key: str,
    approved: bool,
) -> None:
    graph = run.program.graph(flow, path)
    depth = 0 if step is None else run.state.scopes[run.state.steps[step].scope].depth + 1
    task = Task(step=step, then="run.finished" if step is None else "node", note=key)
    if depth > MAX_DEPTH:
        task.outcome = Outcome(error=Failure(code="too_deep", message=f"Flows and bodies nest over {MAX_DEPTH} deep."))
    elif run.live_nodes + len(graph.nodes) > MAX_LIVE_NODES:
        message = f"Over {MAX_LIVE_NODES:,} nodes would be under way at once. Lower a map's 'concurrency'."
        task.outcome = Outcome(error=Failure(code="too_wide", message=message))
    if task.outcome is not None:
        run.add(task)
        return
    task.scope = scope_id
    unmet = {name: len(before) for name, before in graph.before.items() if before}
    run.state.scopes[scope_id] = Scope(
        flow=flow, path=path, names=names, unmet=unmet, task=run.add(task), step=step, approved=approved, depth=depth
    )
    run.live_nodes += len(graph.nodes)
    run.state.agenda.extend((scope_id, name) for name in graph.nodes if name not in unmet)


def end_node(run: Run, scope_id: str, name: str, ended: Ended) -> None:
    scope = run.state.scopes[scope_id]
    graph = run.program.graph(scope.flow, scope.path)
    scope.ended[name] = ended
    for later in graph.dependents[name]:
        scope.unmet[later] -= 1
        if not scope.unmet[later]:
            del scope.unmet[later]
            run.state.agenda.append((scope_id, later))
    if len(scope.ended) < len(graph.nodes):
        return
    outputs = {}
    for key, template in graph.outputs.items():
        uses = graph.output_uses[key]
        names = bind(scope, uses, graph.output_needs[key])
        readable = all(soft or used in names for used, soft in uses.items())
        outputs[key] = rendering(template, names) if readable else NULL
    _close(run, scope_id, Outcome(value=fields(**outputs)))


def fail_scope(run: Run, scope_id: str, error: Failure) -> None:
    _stop_steps(run, scope_id, stop_calls=False)
    _close(run, scope_id, Outcome(error=error))


def _close(run: Run, scope_id: str, outcome: Outcome) -> None:
    run.deliver(_drop(run, scope_id).task, outcome)


def _drop(run: Run, scope_id: str) -> Scope:
    scope = run.state.scopes.pop(scope_id)
    run.live_nodes -= len(run.program.graph(scope.flow, scope.path).nodes)
    return scope


def _stop_steps(run: Run, scope_id: str, *, stop_calls: bool) -> None:
    scope = run.state.scopes[scope_id]
    for name, node in run.program.graph(scope.flow, scope.path).nodes.items():
        if (step_id := scope_id + name) in run.state.steps:
            stop_tasks(run, step_id, stop_calls=stop_calls)
            if (step := run.state.steps.pop(step_id)).begun:
                run.log("step_stopped", step=step_id, type=node.type, parent=scope.step, since=step.since)


def stop_tasks(run: Run, step_id: str, *, stop_calls: bool = False) -> None:
    """End all that a step waits for. Calls that are out finish and are recorded, unless `stop_calls` cancels them."""
    step = run.state.steps[step_id]
    for number in reversed(step.tasks.copy()):
        task = run.state.tasks[number]
        if task.call is not None and (number in run.flying or task.outcome is not None):
            step.tasks.remove(number)
            calls.abandon(run, number, stop=stop_calls)
        else:
            stop_task(run, number, stop_calls=stop_calls)


def stop_task(run: Run, number: int, *, stop_calls: bool) -> None:
    task = run.remove(number)
    if task.outcome is not None:
        return
    if task.request is not None:
        inbox.withdraw(run, task.request)
        if task.then == "call.decided":
            run.warn(task.request.step, "unknown_outcome", f"{task.note['cause']} A retry will ask about it.")
    elif task.scope is not None:
        _stop_steps(run, task.scope, stop_calls=stop_calls)
        _drop(run, task.scope)
