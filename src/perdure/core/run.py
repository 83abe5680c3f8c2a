"""A run's bookkeeping: its tasks, their outcomes and its event log. The rules live in the modules that use it."""

import heapq
from collections.abc import Callable, Sequence
from typing import Any

from perdure.core.durations import format_moment
from perdure.core.effects import Failure, Lookup, Outcome
from perdure.core.flow import Program
from perdure.core.plain import encode, to_plain
from perdure.core.state import State, Task
from perdure.core.values import INLINE_BYTES, PEEK_BYTES, Deferred, Value, evaluate, fingerprint, inline
from perdure.errors import PerdureError

MAX_WARNINGS = 100

Event = dict[str, Any]
Handler = Callable[["Run", Task, Outcome], None]
HANDLERS: dict[str, Handler] = {}


def handler(name: str) -> Callable[[Handler], Handler]:
    """Name a continuation. The name is stored with runs, so it never changes."""

    def register(function: Handler) -> Handler:
        HANDLERS[name] = function
        return function

    return register


def failure_of(error: Exception) -> Failure:
    """A fault of ours fails its node too: raised into the workflow, it would leave the run hanging."""
    if isinstance(error, PerdureError):
        return Failure(code=error.code, message=error.message)
    return Failure(code="internal", message=f"{type(error).__name__}: {error}")


class Run:
    """Apart from `state`, everything here is an index that is rebuilt from it. Dicts serve as ordered sets."""

    def __init__(self, program: Program, state: State) -> None:
        self.program = program
        self.state = state
        self.events: list[Event] = []
        self.calls: dict[int, None] = {}
        self.lookups: dict[int, None] = {}
        self.held: dict[int, None] = {}
        """Model calls that wait for room in the budget."""
        self.flying: dict[int, None] = {}
        self.flying_models = 0
        self.cancels: list[int] = []
        self.requests: dict[str, int] = {}
        self.listeners: dict[int, None] = {}
        self.sleeps: dict[int, None] = {}
        self.timers: list[tuple[float, int]] = []
        self.live_nodes = sum(len(program.graph(scope.flow, scope.path).nodes) for scope in state.scopes.values())
        for number, task in state.tasks.items():
            if task.outcome is None:
                self._index(number, task)

    def log(self, kind: str, **facts: Any) -> None:
        self.state.carried.seq += 1
        given = {name: fact for name, fact in facts.items() if fact is not None}
        self.events.append({"seq": self.state.carried.seq, "at": self.state.now, "kind": kind, **given})

    def warn(self, node: str | None, code: str, message: str) -> None:
        warning = {"node": node, "code": code, "message": message[:1000]}
        self.log("warning", step=node, code=code, message=warning["message"])
        if len(self.state.warnings) < MAX_WARNINGS:
            self.state.warnings.append(warning)

    def names(self, inputs: Value) -> dict[str, Value]:
        """What the top of a flow can read."""
        origin = self.state.origin
        about = {
            "id": origin.id,
            "started_at": format_moment(origin.started_at),
            "scheduled_at": None if origin.scheduled_at is None else format_moment(origin.scheduled_at),
            "session": origin.session,
            "user": origin.user,
        }
        return {"inputs": inputs, "run": inline(about)}

    def add(self, task: Task) -> int:
        self.state.last_task = number = self.state.last_task + 1
        self.state.tasks[number] = task
        if task.step is not None:
            self.state.steps[task.step].tasks.append(number)
        if task.outcome is None:
            self._index(number, task)
        else:
            self.state.agenda.append(number)
        return number

    def deliver(self, number: int, outcome: Outcome) -> None:
        task = self.state.tasks[number]
        self._unindex(number, task)
        task.outcome = outcome
        self.state.agenda.append(number)

    def remove(self, number: int) -> Task:
        task = self.state.tasks.pop(number)
        self._unindex(number, task)
        if task.step is not None:
            self.state.steps[task.step].tasks.remove(number)
        return task

    def set_timer(self, number: int, due: float | None) -> None:
        self.state.tasks[number].due = due
        if due is not None:
            heapq.heappush(self.timers, (due, number))

    def next_timer(self) -> tuple[float, int] | None:
        while self.timers:
            due, number = self.timers[0]
            task = self.state.tasks.get(number)
            if task is not None and task.outcome is None and task.due == due:
                return due, number
            heapq.heappop(self.timers)
        return None

    def evaluate(self, step: str | None, value: Value, then: str, note: Any = None, *, peek: bool = False) -> None:
        """Settle a value: here if that is cheap and the result is small, else by a lookup."""
        task = Task(step=step, then=then, note=note)
        try:
            data = to_plain(evaluate(value))
            if len(encode(data)) > (PEEK_BYTES if peek else INLINE_BYTES):
                raise Deferred
            task.outcome = Outcome(value=inline(data))
        except Deferred:
            if "size" in value and not peek:
                task.outcome = Outcome(value=value)
            else:
                task.lookup = Lookup(value=value, peek=peek)
        except Exception as error:
            task.outcome = Outcome(error=failure_of(error))
        self.add(task)

    def salt(self, step: str) -> str:
        """A rerun covers the step and all that is inside it."""
        reruns = self.state.origin.reruns
        return "".join(
            salt for name, salt in reruns.items() if step == name or step.startswith((f"{name}.", f"{name}:"))
        )

    def memory_key(self, step: str, subject: Sequence[Any]) -> str:
        return fingerprint([self.state.origin.lineage, step, self.salt(step), *subject])

    def recall(self, step: str, key: str, then: str, note: Any) -> None:
        """Find what an earlier try of the run, or the run that it was forked from, remembered under the key."""
        if self.state.origin.recalls:
            self.add(Task(step=step, then=then, note=note, lookup=Lookup(recall=key)))
        else:
            self.add(Task(step=step, then=then, note=note, outcome=Outcome()))

    def remember(self, key: str, data: Any) -> None:
        self.log("remember", key=key, data=data)

    def _index(self, number: int, task: Task) -> None:
        if task.request is not None:
            self.requests[task.request.id] = number
        elif task.call is not None:
            self.calls[number] = None
        elif task.lookup is not None:
            self.lookups[number] = None
        elif task.event is not None:
            self.listeners[number] = None
        elif task.sleep:
            self.sleeps[number] = None
        self.set_timer(number, task.due)

    def _unindex(self, number: int, task: Task) -> None:
        if task.request is not None:
            self.requests.pop(task.request.id, None)
        if number in self.flying and task.call is not None and task.call.kind == "model":
            self.flying_models -= 1
        for index in (self.calls, self.lookups, self.held, self.flying, self.listeners, self.sleeps):
            index.pop(number, None)
