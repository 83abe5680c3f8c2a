"""A run's budget. Model calls wait while it is spent, and a person raises it or stops the run."""

from perdure.core import inbox
from perdure.core.requests import Request
from perdure.core.run import Run
from perdure.core.values import inline


def limits(run: Run) -> dict[str, float]:
    return run.program.flow.budget.model_dump(exclude_none=True) | run.state.carried.budget


def admit(run: Run) -> bool:
    """Whether one more model call may go out now. If the budget is spent, this asks for more."""
    if not run.program.flow.budget.model_fields_set:
        return True
    usage, allowed = run.state.carried.usage, limits(run)
    used = {"tokens": usage.tokens, "cost": usage.known_cost, "calls": usage.calls}
    spent = [name for name in used if name in allowed and used[name] >= allowed[name]]
    # Unknown is not zero, so a cost limit can't be said to hold until a person accepts that.
    blind = "cost" in allowed and usage.unpriced > 0 and "unpriced" not in allowed
    if not spent and not blind:
        return "calls" not in allowed or usage.calls + run.flying_models < allowed["calls"]
    if not any(task.then == "budget" for task in run.state.tasks.values() if task.step is None):
        causes = [f"{used[name]:g} of {allowed[name]:g} {name}" for name in spent]
        title = f"The budget is spent: {', '.join(causes)}." if spent else "A model's price is unknown."
        advice = "Raise it, or stop?" if spent else "Go on without counting that model's cost, or stop?"
        higher = {name: {"type": "number", "exclusiveMinimum": used[name]} for name in used}
        kind = "object" if spent else ["object", "null"]
        accepts = {"type": kind, "properties": higher, "required": spent, "additionalProperties": False}
        shown = inline({"used": used, "budget": {name: allowed[name] for name in used if name in allowed}})
        request = Request.of("budget", f"{title} {advice}", data=shown, accepts=accepts)
        inbox.open_request(run, None, f"budget:{usage.calls}", request, "budget", blind)
    return False


def release(run: Run) -> None:
    if run.held:
        run.calls, run.held = run.held | run.calls, {}
