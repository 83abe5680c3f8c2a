"""The life of a step, whatever its kind: skipped or begun, then finished, or failed into a fallback or an exit."""

from perdure.core import inbox
from perdure.core.durations import format_duration
from perdure.core.effects import Failure, Outcome
from perdure.core.graph import ERROR, ERRORS, Need
from perdure.core.node import NORMAL
from perdure.core.run import Run, handler
from perdure.core.scopes import end_node, fail_scope, is_met, stop_tasks
from perdure.core.state import Ended, Running, Scope, Task
from perdure.core.step import Step, truth
from perdure.core.values import NULL, Value


def begin(run: Run, scope_id: str, name: str) -> None:
    scope = run.state.scopes[scope_id]
    graph = run.program.graph(scope.flow, scope.path)
    hard = [need for need in graph.needs[name] if not need.soft]
    if unmet := next((need for need in hard if not is_met(scope, need)), None):
        _skip(run, scope_id, name, _why(scope, unmet))
        return
    approved = scope.approved or any(scope.ended[need.node].approved for need in hard)
    run.state.steps[scope_id + name] = Running(scope=scope_id, node=name, since=run.state.now, approved=approved)
    step = Step(run, scope_id + name)
    if step.node.if_ is True:
        _admit(run, step)
    else:
        run.evaluate(step.id, truth(value=step.render(step.node.if_)), "step.tested", peek=True)


def _why(scope: Scope, need: Need) -> str:
    exits = scope.ended[need.node].exits
    if not exits:
        return f"{need.node} was skipped"
    return f"{need.node} ended normally" if exits == [NORMAL] else f"{need.node} left by {', '.join(exits)}"


def _skip(run: Run, scope_id: str, name: str, why: str) -> None:
    run.log("step_skipped", step=scope_id + name, why=why)
    if not scope_id:
        run.state.skipped[name] = why
    end_node(run, scope_id, name, Ended())


def _step_of(run: Run, task: Task) -> Step:
    assert task.step is not None
    return Step(run, task.step)


@handler("step.tested")
def _tested(run: Run, task: Task, outcome: Outcome) -> None:
    step = _step_of(run, task)
    if outcome.error:
        step.fail(outcome.error)
    elif outcome.peeked():
        _admit(run, step)
    else:
        step.skip("its 'if' is false")


def _admit(run: Run, step: Step) -> None:
    step.running.begun = True
    run.log("step_started", step=step.id, type=step.node.type, parent=step.scope.step)
    if (override := run.state.origin.overrides.get(step.id)) is not None:
        _adopt(run, step, override, None)
    elif step.is_wired(ERROR) and run.state.origin.recalls:
        run.recall(step.id, _failure_key(run, step), "step.recalled", None)
    else:
        _start(run, step)


def _failure_key(run: Run, step: Step) -> str:
    return run.memory_key(step.id, ["failed", step.node.model_dump(mode="json", exclude_unset=True), step.names])


@handler("step.recalled")
def _recalled(run: Run, task: Task, outcome: Outcome) -> None:
    step = _step_of(run, task)
    if outcome.value is None:
        _start(run, step)
    else:
        # The path behind the error exit may have written. Succeeding now would take both paths.
        step.running.reused = True
        run.evaluate(step.id, NULL, "step.failed", outcome.peeked())


def _start(run: Run, step: Step) -> None:
    # A single call keeps its own deadline, so that a write under way is never given up on by a timer here.
    if step.node.ACTIVITY != "call" and (deadline := step.setting("deadline")):
        run.add(Task(step=step.id, then="step.overdue", due=run.state.now + deadline))
    # A node that neither calls nor asks has one attempt, which is all of it.
    if step.node.ACTIVITY == "none" and not step.node.ASKS and (timeout := step.node.timeout):
        run.add(Task(step=step.id, then="step.timed_out", due=run.state.now + timeout))
    step.node.start(step)


@handler("node")
def _resume(run: Run, task: Task, outcome: Outcome) -> None:
    step = _step_of(run, task)
    if outcome.error:
        step.node.recover(step, task.note, outcome.error)
    else:
        step.node.resume(step, task.note, outcome.value or NULL)


@handler("announce")
def _announce(run: Run, task: Task, outcome: Outcome) -> None:
    request_id, event = task.note
    if (request := inbox.find_request(run, request_id)) is not None:
        step = _step_of(run, task)
        request.notices += 1
        step.node.announce(step, request, event)


@handler("step.overdue")
def _overdue(run: Run, task: Task, outcome: Outcome) -> None:
    step = _step_of(run, task)
    stop_tasks(run, step.id, stop_calls=True)
    step.node.overdue(step)


@handler("step.timed_out")
def _timed_out(run: Run, task: Task, outcome: Outcome) -> None:
    step = _step_of(run, task)
    stop_tasks(run, step.id, stop_calls=True)
    step.fail_with("timeout", f"It did not finish within its timeout of {format_duration(step.node.timeout or 0)}.")


@handler("step.skipped")
def _skipped(run: Run, task: Task, outcome: Outcome) -> None:
    running = run.state.steps.pop(_step_of(run, task).id)
    _skip(run, running.scope, running.node, task.note)


@handler("step.finished")
def _finished(run: Run, task: Task, outcome: Outcome) -> None:
    step = _step_of(run, task)
    if outcome.error:
        step.fail(outcome.error)
        return
    ended = Ended(**task.note, result=outcome.value or NULL)
    harmless = (*step.node.normal_exits(), "rejected")
    if loose := [exit_ for exit_ in ended.exits if exit_ not in harmless and not step.is_wired(exit_)]:
        message = f"It left by '{loose[0]}', which leads nowhere. Wire that exit, or list it in the node's 'ends'."
        _fail_scope(run, step, Failure(code=loose[0], message=message, node=step.id))
        return
    _log_end(run, step, "step_finished", exits=[e for e in ended.exits if e] or None, result=ended.result)
    end_node(run, step.running.scope, step.name, ended)


@handler("step.failed")
def _failed(run: Run, task: Task, outcome: Outcome) -> None:
    step = _step_of(run, task)
    error, readable = Failure.model_validate(task.note["error"]), task.note["value"]
    if step.is_wired(ERROR):
        run.remember(_failure_key(run, step), task.note)
        _log_end(run, step, "step_failed", error=error.as_json(), handled=True)
        ended = Ended(exits=[ERROR], error=readable, approved=step.running.approved)
        end_node(run, step.running.scope, step.name, ended)
    elif step.node.has_fallback and not step.running.substituted:
        step.warn(error.code, f"It took its fallback. {error.message}", repairable=True)
        _adopt(run, step, step.render(step.node.fallback, {ERRORS + step.name: readable}), readable)
    else:
        _fail_scope(run, step, error)


def _adopt(run: Run, step: Step, result: Value, error: Value | None) -> None:
    """End with a result that the node did not compute."""
    step.running.substituted = True
    run.evaluate(
        step.id, step.node.substitute(result), "step.adopted", error, peek=NORMAL not in step.node.normal_exits()
    )


@handler("step.adopted")
def _adopted(run: Run, task: Task, outcome: Outcome) -> None:
    step = _step_of(run, task)
    if outcome.error or outcome.value is None:
        step.fail(outcome.error or Failure(code="internal", message="A substitute result was lost."))
    elif (exits := step.node.exits_for(outcome.value.get("is"))) is None:
        step.fail_with("wrong_type", "The result given in its place leads to none of the node's exits.")
    else:
        nothing_failed = Failure(code="", message="").as_value(items={"is": []})
        step.finish(outcome.value, *exits, error=task.note or (nothing_failed if step.node.reports_errors() else None))


def _fail_scope(run: Run, step: Step, error: Failure) -> None:
    _log_end(run, step, "step_failed", error=error.as_json())
    fail_scope(run, step.running.scope, error)


def _log_end(run: Run, step: Step, kind: str, **facts: object) -> None:
    running = run.state.steps.pop(step.id)
    spent = running.model_dump(
        mode="json", exclude_defaults=True, include={"usage", "attempts", "reused", "substituted"}
    )
    run.log(kind, step=step.id, type=step.node.type, parent=step.scope.step, since=running.since, **spent, **facts)
