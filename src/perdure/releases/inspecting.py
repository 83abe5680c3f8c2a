"""One step of a replay, up close: the state that it began in, what it read and sent, and what came back."""

from typing import Any

from perdure.core.flow import Program
from perdure.core.machine import Machine
from perdure.core.run import Event
from perdure.core.scopes import bind
from perdure.core.values import Value, fields
from perdure.errors import InvalidError, suggest
from perdure.releases.trace import Made, Trace


class Inspector:
    """Watches a replay, and then tells of one step."""

    def __init__(self, program: Program, step: str) -> None:
        self._program = program
        self._step = step
        self._reads: dict[str, Value] = {}
        self._state: dict[str, Value] = {}
        self._running: list[str] = []

    def __call__(self, machine: Machine, event: Event) -> None:
        if event.get("step") != self._step or event["kind"] not in ("step_started", "step_skipped"):
            return
        state = machine.state
        self._running = [step for step in state.steps if step != self._step]
        self._state = {"inputs": state.origin.inputs} | {
            prefix + name: ended.result
            for prefix, scope in state.scopes.items()
            for name, ended in scope.ended.items()
            if ended.exits
        }
        if (running := state.steps.get(self._step)) is not None:
            scope = state.scopes[running.scope]
            graph = self._program.graph(scope.flow, scope.path)
            self._reads = bind(scope, graph.uses[running.node], graph.needs[running.node])

    async def report(self, trace: Trace) -> dict[str, Any]:
        if (passage := trace.steps.get(self._step)) is None:
            message = f"The run has no step '{self._step}'. {suggest(self._step, trace.steps)}"
            raise InvalidError("unknown_step", message)
        last = next(e for e in reversed(trace.events) if e.get("step") == self._step and e["kind"].startswith("step_"))
        return {
            "step": self._step,
            "status": passage.status,
            "why": last.get("why"),
            "state": await trace.data(fields(**self._state)),
            "running": self._running,
            "reads": await trace.data(fields(**self._reads)),
            "calls": [await view_call(trace, made) for made in trace.calls if made.step == self._step],
            "requests": [
                {"id": asked.request.id, **asked.shown, "decisions": [said.body for said in asked.said]}
                for asked in trace.requests.values()
                if asked.request.step == self._step
            ],
            "exits": list(passage.exits),
            "result": await trace.data(passage.result),
            "error": last.get("error"),
        }


async def view_call(trace: Trace, made: Made) -> dict[str, Any]:
    trouble = made.outcome.error or made.outcome.doubt
    return {
        "id": made.id,
        "kind": made.kind,
        "request": made.request,
        "reply": await trace.data(made.outcome.value),
        "error": trouble and trouble.message,
    }
