"""The life of a call: its outcome, a write that needs a person, and a call that its step no longer waits for."""

from typing import Any

from perdure.core import inbox
from perdure.core.effects import Call, Doubt, Failure, Outcome
from perdure.core.hooks import Hook
from perdure.core.plain import encode
from perdure.core.requests import Request
from perdure.core.run import Run, failure_of, handler
from perdure.core.state import Task
from perdure.core.values import NULL, Deferred, Value, evaluate, inline

RENDERED_BYTES = 8 * 1024
UNDO_TAIL = 16


def issue(run: Run, step: str | None, call: Call, then: str, note: Any = None, undo: Value | None = None) -> None:
    """Queue a call. When it is over for good, the handler `then` gets its outcome."""
    try:
        # A rendered request is easier to read in the history, and a bad expression fails before any activity.
        rendered = inline(evaluate(call.request))
        if len(encode(rendered)) <= RENDERED_BYTES:
            call.request = rendered
    except Deferred:
        pass
    except Exception as error:
        run.add(Task(step=step, then=then, note=note, outcome=Outcome(error=failure_of(error))))
        return
    owner = {"step": step, "node": step and run.state.steps[step].node}
    run.add(Task(step=step, then="call", note={"then": then, "note": note, "undo": undo, **owner}, call=call))


def tell(run: Run, hook: Hook, call_id: str, names: dict[str, Value], body: Any, *, about: str | None) -> None:
    """Call a hook. Nothing waits for it, and its failure is only a warning."""
    kind, template = hook.request(body)
    issue(run, None, Call(id=call_id, kind=kind, request={"render": template, "with": names}), "told", about)


@handler("told")
def _told(run: Run, task: Task, outcome: Outcome) -> None:
    if trouble := outcome.error or outcome.doubt:
        run.warn(task.note, "notify_failed", f"A notice may not have been sent. {trouble.message}")


def abandon(run: Run, number: int, *, stop: bool) -> None:
    """The step is gone, but its call is out or just back. Its outcome must still be recorded."""
    task = run.state.tasks[number]
    task.step, task.note["then"] = None, "abandoned"
    task.note["note"] = task.note["step"]
    if stop and number in run.flying:
        run.cancels.append(number)


@handler("abandoned")
def _abandoned(run: Run, task: Task, outcome: Outcome) -> None:
    if outcome.doubt and not outcome.doubt.changed:
        run.warn(task.note, "unknown_outcome", f"{outcome.doubt.message} A retry will ask about it.")
    elif outcome.wrote and not outcome.reused:
        run.warn(task.note, "late_write", "Its write was under way when the step was stopped, and it finished.")


@handler("call")
def _returned(run: Run, task: Task, outcome: Outcome) -> None:
    call, pending = _call_of(task), task.note
    _account(run, task, call, outcome)
    if outcome.wrote and pending["undo"] is not None:
        _register_undo(run, call, pending, outcome)
    late = call.id in run.state.late_results
    if late:
        run.state.late_results.remove(call.id)
    if outcome.doubt and late:
        _reissue(run, task, call)
    elif outcome.doubt and pending["then"] not in ("told", "abandoned"):
        _ask_about(run, task, call, outcome.doubt, outcome.generation)
    elif outcome.error and call.undoes:
        doubt = Doubt(message=f"The undo of {pending['note']['step']} failed. {outcome.error.message}")
        _ask_about(run, task, call, doubt, outcome.generation)
    else:
        run.add(Task(step=task.step, then=pending["then"], note=pending["note"], outcome=outcome))


def _call_of(task: Task) -> Call:
    assert task.call is not None
    return task.call


def _account(run: Run, task: Task, call: Call, outcome: Outcome) -> None:
    if task.step is not None:
        step = run.state.steps[task.step]
        step.reused = outcome.reused and (step.reused or not step.attempts)
        step.usage += outcome.usage
        step.attempts = max(step.attempts, outcome.attempts)
    # The success of a node's only call is told of by the node's own end.
    if call.id != task.step or outcome.error:
        facts = outcome.model_dump(mode="json", exclude_defaults=True, exclude={"doubt", "wrote", "generation"})
        run.log("call", step=task.note["step"], call=call.id, type=call.kind, **facts)


def _register_undo(run: Run, call: Call, pending: dict[str, Any], outcome: Outcome) -> None:
    request = {**pending["undo"], "with": {**pending["undo"]["with"], pending["node"]: outcome.value or NULL}}
    reverse = Call(id=f"{call.id}:undo", kind="tool", request=request, approved=call.approved, undoes=outcome.wrote)
    reverse.salt = f"{outcome.wrote}/{outcome.generation}"
    state = run.state
    state.undo["tail"].append(inline({"step": pending["step"], "call": reverse.as_json()}))
    if len(state.undo["tail"]) >= UNDO_TAIL and not state.undo_storing:
        state.undo_storing = len(state.undo["tail"])
        run.evaluate(None, {"link": {**state.undo, "tail": list(state.undo["tail"])}}, "undo.stored", peek=True)


@handler("undo.stored")
def _undo_stored(run: Run, task: Task, outcome: Outcome) -> None:
    state = run.state
    if outcome.value is not None:
        state.undo = {**outcome.peeked(), "tail": state.undo["tail"][state.undo_storing :]}
    state.undo_storing = 0


def _ask_about(run: Run, task: Task, call: Call, doubt: Doubt, generation: int) -> None:
    task.note["asked"] = asked = task.note.get("asked", 0) + 1
    request = Request.of(
        "undo" if call.undoes else "write",
        f"{doubt.message} Say 'done' (with its result), 'again' or 'fail'.",
        step=task.note["step"] or task.note["note"]["step"],
        data=doubt.request,
        accepts={} if call.undoes else doubt.returns,
    )
    pending = {**task.note, "call": call.as_json(), "generation": generation, "cause": doubt.message}
    inbox.open_request(run, task.step, f"{call.id}:outcome{asked}", request, "call.decided", pending)


@handler("call.decided")
def _decided(run: Run, task: Task, outcome: Outcome) -> None:
    verdict, pending = outcome.peeked(), task.note
    call = Call.model_validate(pending.pop("call"))
    generation, cause = pending.pop("generation"), pending.pop("cause")
    if verdict["decision"] == "fail":
        error = Failure(code="unknown_outcome", message=f"{cause} {verdict['by']} chose to fail it.")
        run.add(Task(step=task.step, then=pending["then"], note=pending["note"], outcome=Outcome(error=error)))
        return
    call.again = generation if verdict["decision"] == "again" else None
    call.settle = inline(verdict["data"]) if verdict["decision"] == "done" else None
    # The person's time does not count against the node.
    call.deadline = None
    _reissue(run, task, call)


def _reissue(run: Run, task: Task, call: Call) -> None:
    run.add(Task(step=task.step, then="call", note=task.note, call=call))


def settle_late(run: Run, call_id: Any) -> None:
    """A worker says that the journal now has this call's result. The journal is asked again; the signal is no proof."""
    for number in list(run.requests.values()):
        task = run.state.tasks[number]
        if task.then == "call.decided" and task.note["call"]["id"] == call_id and task.request:
            inbox.close(run, task.request, "settled")
            return
    out = (run.state.tasks[number].call for number in run.flying)
    if any(call and call.id == call_id for call in out) and call_id not in run.state.late_results:
        run.state.late_results.append(call_id)
