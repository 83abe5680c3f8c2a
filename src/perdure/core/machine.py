"""The core as its drivers see it: facts go in, effects come out. Temporal drives it, and so do replays and tests."""

import heapq
from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from pydantic import Field

from perdure.core import budget, calls, ending, inbox, scheduler, waits
from perdure.core.effects import Call, Failure, Lookup, Outcome, Record
from perdure.core.flow import Program
from perdure.core.requests import Request
from perdure.core.run import HANDLERS, Event, Run, failure_of
from perdure.core.scopes import open_scope
from perdure.core.state import FORMAT, Carried, Origin, State, Status
from perdure.core.step import Step
from perdure.core.values import Value
from perdure.errors import PerdureError


class Summary(Record):
    """A run as lists show it, and what a retry of it starts from."""

    status: Status = "running"
    carried: Carried = Field(default_factory=Carried)
    outputs: Value | None = None
    error: Failure | None = None
    warnings: list[dict[str, Any]] = Field(default_factory=list)
    repairable: bool = False
    skipped: dict[str, str] = Field(default_factory=dict)
    paused: bool = False
    awaiting: list[str] = Field(default_factory=list)
    due: float | None = None
    """When its next timer fires."""


def first_state(origin: Origin, carried: Carried) -> State:
    return State(format=FORMAT, origin=origin, carried=carried, now=origin.started_at)


class Machine:
    def __init__(self, program: Program, state: State) -> None:
        if state.format > FORMAT:
            raise PerdureError("newer_format", "This run was saved by a newer Perdure. Upgrade the worker.")
        self._run = Run(program, state)
        self.state = state

    def begin(self, now: float) -> None:
        """Start a new run, or a new try of one. It does nothing to a state that has begun."""
        run, origin = self._run, self.state.origin
        if self.state.last_task == 0:
            self.state.now = max(self.state.now, now)
            carried = self.state.carried.model_dump(mode="json", exclude_defaults=True, exclude={"seq"}) or None
            run.log("run_started", attempt=origin.attempt, version=run.program.version, carried=carried)
            if self.state.carried.undo is not None:
                self.state.undo, self.state.carried.undo = deepcopy(self.state.carried.undo), None
            open_scope(run, "", run.program.root, [], run.names(origin.inputs), None, "", False)

    # Work.

    @property
    def busy(self) -> bool:
        """Whether `advance` has something to do."""
        state = self.state
        if state.over or state.paused:
            return False
        return bool(state.agenda) or (state.ending is not None and not state.tasks)

    def advance(self, now: float, limit: int) -> int:
        """Do at most `limit` small pieces of work, and say how many."""
        self.state.now = max(self.state.now, now)
        for done in range(limit):
            if not self.busy:
                return done
            if self.state.agenda:
                self._work(self.state.agenda.popleft())
            else:
                ending.wind_down(self._run)
        return limit

    def _work(self, item: int | tuple[str, str]) -> None:
        run, step = self._run, None
        try:
            if not isinstance(item, int):
                step = item[0] + item[1]
                if item[0] in self.state.scopes:
                    scheduler.begin(run, *item)
            elif item in self.state.tasks:
                task = run.remove(item)
                step = task.step
                HANDLERS[task.then](run, task, task.outcome or Outcome())
        except Exception as error:
            if step in self.state.steps and not self.state.steps[step].crashed:
                self.state.steps[step].crashed = True
                Step(run, step).fail(failure_of(error))
            else:
                ending.end(run, "failed", failure_of(error).model_copy(update={"node": step}))

    # Effects. Each is answered by `complete`.

    def take_call(self) -> tuple[int, Call] | None:
        run = self._run
        while run.calls and not self.state.paused:
            number = next(iter(run.calls))
            del run.calls[number]
            call = self.state.tasks[number].call
            assert call is not None
            if call.kind == "model" and (run.held or not budget.admit(run)):
                run.held[number] = None
                continue
            run.flying[number] = None
            run.flying_models += call.kind == "model"
            return number, call
        return None

    def take_lookup(self) -> tuple[int, Lookup] | None:
        if (number := next(iter(self._run.lookups), None)) is None:
            return None
        del self._run.lookups[number]
        lookup = self.state.tasks[number].lookup
        assert lookup is not None
        return number, lookup

    def take_cancels(self) -> list[int]:
        cancels, self._run.cancels = self._run.cancels, []
        return cancels

    def take_events(self) -> list[Event]:
        events, self._run.events = self._run.events, []
        return events

    @property
    def next_due(self) -> float | None:
        timer = self._run.next_timer()
        return None if timer is None else timer[0]

    # Facts.

    def complete(self, number: int, outcome: Outcome) -> None:
        run = self._run
        if (task := self.state.tasks.get(number)) is None:
            return
        run.deliver(number, outcome)
        if task.call is not None and task.call.kind == "model":
            self.state.carried.usage += outcome.usage
            budget.release(run)

    def tick(self, reached: float) -> None:
        """A timer set for this time has fired, after every signal that was sent before it."""
        run = self._run
        self.state.now = max(self.state.now, reached)
        while (timer := run.next_timer()) is not None and timer[0] <= reached:
            number = heapq.heappop(run.timers)[1]
            task = self.state.tasks[number]
            if task.request is not None:
                inbox.fall_due(run, number, task.request, reached)
            elif task.event is not None:
                waits.expire(run, number)
            else:
                run.deliver(number, Outcome())

    def request(self, request_id: Any) -> Request | None:
        return inbox.find_request(self._run, request_id)

    def decide(self, body: Any, at: float, groups: Mapping[str, bool] | None = None) -> None:
        self.state.now = max(self.state.now, at)
        inbox.decide(self._run, body, at, groups or {})

    def receive(self, body: Any, at: float, stored: Value | None = None) -> None:
        self.state.now = max(self.state.now, at)
        waits.receive(self._run, body, at, stored)

    def settle_late(self, call_id: Any) -> None:
        calls.settle_late(self._run, call_id)

    def pause(self, paused: bool, by: str | None = None) -> None:
        if self.state.ending is None and self.state.paused != paused:
            self.state.paused = paused
            self._run.log("paused" if paused else "resumed", by=by)

    def cancel(self) -> None:
        ending.end(self._run, "cancelled")

    def fail(self, error: Failure) -> None:
        ending.end(self._run, "failed", error)

    def note(self, kind: str, **facts: Any) -> None:
        """Put a driver's own fact in the event log."""
        self._run.log(kind, **facts)

    # Views.

    @property
    def open_requests(self) -> list[Request]:
        return [request for request in map(self.request, self._run.requests) if request is not None]

    @property
    def expectant(self) -> bool:
        """Whether a timer, a decision or an event could move it on."""
        return bool(self._run.requests or self._run.listeners) or self.next_due is not None

    @property
    def status(self) -> Status:
        run, state = self._run, self.state
        if state.over and state.ending is not None:
            return state.ending
        if run.flying:
            return "running"
        moving = self.busy or run.calls or run.lookups or run.sleeps
        return "waiting" if state.paused or (not moving and (run.requests or run.listeners)) else "running"

    def summary(self) -> Summary:
        state = self.state
        events = (state.tasks[number].event for number in self._run.listeners)
        return Summary(
            status=self.status,
            carried=state.carried if state.over else Carried(seq=state.carried.seq, usage=state.carried.usage),
            outputs=state.outputs,
            error=state.error,
            warnings=state.warnings,
            repairable=state.repairable,
            skipped=state.skipped,
            paused=state.paused,
            awaiting=list(dict.fromkeys(event for event in events if event))[:100],
            due=self.next_due,
        )
