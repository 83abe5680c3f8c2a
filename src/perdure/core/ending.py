"""The end of a run: its outputs or its error, then the undoing of its writes, newest first."""

from typing import Any

from perdure.core import budget, calls
from perdure.core.effects import Call, Failure, Outcome
from perdure.core.run import Run, handler
from perdure.core.scopes import stop_task
from perdure.core.state import Ending, Task
from perdure.core.values import Value, computed, item_of, length_of


@handler("run.finished")
def _finished(run: Run, task: Task, outcome: Outcome) -> None:
    if outcome.value is None:
        end(run, "failed", outcome.error)
    else:
        run.evaluate(None, outcome.value, "run.outputs")


@handler("run.outputs")
def _outputs(run: Run, task: Task, outcome: Outcome) -> None:
    if outcome.error:
        end(run, "failed", outcome.error.model_copy(update={"node": "outputs"}))
    elif run.state.ending is None:
        run.state.outputs = outcome.value
        end(run, "completed")


@handler("budget")
def _budget_decided(run: Run, task: Task, outcome: Outcome) -> None:
    verdict = outcome.peeked()
    if verdict["decision"] == "stop":
        end(
            run, "failed", Failure(code="budget", message=f"The budget was spent, and {verdict['by']} stopped the run.")
        )
        return
    raised = {name: limit for name, limit in (verdict["data"] or {}).items() if limit is not None}
    run.state.carried.budget |= raised | ({"unpriced": 1} if task.note else {})
    budget.release(run)


def end(run: Run, ending: Ending, error: Failure | None = None) -> None:
    """Stop every step. The run is over once its calls are back and its writes are undone."""
    state = run.state
    cancelling = ending == "cancelled"
    if cancelling and not state.undo_begun:
        run.cancels += [n for n in run.flying if state.tasks[n].then == "call" and state.tasks[n].step is None]
    if state.ending is not None:
        return
    state.ending, state.error, state.paused = ending, error, False
    for number, task in list(state.tasks.items()):
        if task.then in ("run.finished", "budget"):
            stop_task(run, number, stop_calls=cancelling)
    # A notice that has not gone out would tell of a request that was just withdrawn.
    for number in [n for n in run.calls if state.tasks[n].note["then"] == "told"]:
        run.remove(number)
    if error is not None:
        names = run.names(state.origin.inputs) | {"error": error.as_value()}
        body = {"run": "{{ run }}", "flow": run.program.flow.name, "error": "{{ error }}"}
        for index, hook in enumerate(run.program.flow.on_failure):
            call_id = f":failed{state.origin.attempt}-{index}:{state.origin.id}"
            calls.tell(run, hook, call_id, names, body, about=None)


def wind_down(run: Run) -> None:
    """The run is ending and nothing is under way."""
    state = run.state
    if state.undo["chain"] or state.undo["tail"]:
        if state.ending == "completed":
            state.carried.undo = state.undo if state.repairable else None
        elif not state.undo_begun:
            state.undo_begun = True
            run.evaluate(None, state.undo if state.origin.attempt == 1 else _once(entries=state.undo), "undo.listed")
            return
    state.over = True
    error = state.error and state.error.as_json()
    run.log("run_ended", status=state.ending, outputs=state.outputs, error=error, since=state.origin.started_at)


@computed("undo.once")
def _once(entries: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A write that a repair has reused is listed twice. It keeps its first place."""
    return list({entry["call"]["salt"]: entry for entry in entries}.values())


@handler("undo.listed")
def _listed(run: Run, task: Task, outcome: Outcome) -> None:
    if outcome.value is None:
        run.warn(None, "undo_failed", f"Nothing was undone. {outcome.error.message if outcome.error else ''}")
    else:
        _undo_before(run, outcome.value, length_of(outcome.value) or 0)


def _undo_before(run: Run, entries: Value, index: int) -> None:
    if index > 0:
        run.evaluate(
            None, item_of(entries, index - 1), "undo.read", {"entries": entries, "index": index - 1}, peek=True
        )


@handler("undo.read")
def _read(run: Run, task: Task, outcome: Outcome) -> None:
    if outcome.error:
        _undone(run, task, outcome)
        return
    entry = outcome.peeked()
    call = Call.model_validate(entry["call"])
    # Left unevaluated, a bad expression fails in the call, and so asks a person as any failed undo does.
    note = {"then": "undo.done", "note": {**task.note, "step": entry["step"]}, "undo": None, "step": None}
    run.add(Task(step=None, then="call", note=note, call=call))


@handler("undo.done")
def _undone(run: Run, task: Task, outcome: Outcome) -> None:
    if outcome.error:
        run.warn(task.note.get("step"), "undo_failed", f"Its write was not undone. {outcome.error.message}")
    else:
        run.log("step_undone", step=task.note["step"])
    _undo_before(run, task.note["entries"], task.note["index"])
