"""Drives the core with no server, on a simulated clock. Replays, flow tests and the deploy gate all run on it."""

import heapq
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import count

from perdure.core.effects import Call, Failure, Lookup, Outcome, call_key
from perdure.core.flow import Program
from perdure.core.machine import Machine
from perdure.core.requests import Request
from perdure.core.resolve import Resolver
from perdure.core.run import Event, failure_of
from perdure.core.state import Task
from perdure.releases.guards import approvals_before
from perdure.releases.trace import Answer, Asked, Gap, Made, Said, Trace

SLICE = 10_000
SETTLED = "settled"
"""Said of a write that a person was being asked about, when its own result came after all."""

Watch = Callable[[Machine, Event], None]


class Unanswered(Exception):
    """The world does not know how a call would go, and says why."""


@dataclass(frozen=True, slots=True)
class Fact:
    """Something that reaches a run unasked: an event, a pause or a cancellation."""

    at: float
    order: int
    happen: Callable[[Machine], None]


class World:
    """Where an offline run gets what comes from outside. This one knows nothing."""

    horizon = math.inf
    """No timer fires after this time."""
    quiet_until = math.inf
    """No events but those among the facts came until this time."""

    def facts(self) -> Iterable[Fact]:
        return ()

    async def call(self, made: Made, resolver: Resolver) -> Answer:
        """Raises Unanswered. It also sets `made.write`."""
        raise Unanswered("nothing answers it")

    def decide(self, asked: Asked) -> str | None:
        """Fill in what people said, or give the reason why that is not known."""
        return "nobody decides it"

    def recall(self, key: str, task: Task) -> Outcome:
        return Outcome()

    def clock(self, at: float) -> float:
        """When a worker noticed what happened at this time."""
        return at


async def drive(
    program: Program, machine: Machine, world: World, resolver: Resolver, watch: Watch | None = None
) -> Trace:
    """Run a machine that has begun, along every branch, for as far as the world can answer."""
    return await _Driver(program, machine, world, resolver, watch).run()


class _Driver:
    def __init__(
        self, program: Program, machine: Machine, world: World, resolver: Resolver, watch: Watch | None
    ) -> None:
        self._program = program
        self._machine = machine
        self._state = machine.state
        self._world = world
        self._watch = watch
        self._trace = Trace(resolver)
        self._coming: list[tuple[float, int, int, Callable[[Machine], None]]] = []
        self._ties = count()
        self._unanswered: dict[int, Gap] = {}
        self._undecided: dict[str, str] = {}
        self._silenced: list[tuple[Task, float]] = []

    async def run(self) -> Trace:
        machine, state, trace = self._machine, self._state, self._trace
        for fact in self._world.facts():
            self._expect(fact.at, fact.order, fact.happen)
        while True:
            await self._settle()
            if state.over:
                break
            due = machine.next_due
            if self._coming and (due is None or self._coming[0][0] < due):
                at, _, _, happen = heapq.heappop(self._coming)
                happen(machine)
            elif due is None:
                break
            elif self._may_fire(due):
                machine.tick(at := due)
            else:
                continue
            state.now = max(state.now, self._world.clock(at))
        for task, due in self._silenced:
            task.due = task.due or due
        trace.state = state
        trace.status, trace.error, trace.usage = state.ending or "waiting", state.error, state.carried.usage
        trace.outputs = await trace.data(state.outputs)
        trace.gaps = [gap for number, task in state.tasks.items() if (gap := self._gap(number, task))]
        return trace

    def _expect(self, at: float, order: int, happen: Callable[[Machine], None]) -> None:
        heapq.heappush(self._coming, (at, order, next(self._ties), happen))

    async def _settle(self) -> None:
        """Do all that takes no time."""
        machine = self._machine
        while True:
            machine.advance(self._state.now, 1 if self._watch else SLICE)
            for event in machine.take_events():
                await self._note(event)
            if machine.busy:
                continue
            if found := machine.take_lookup():
                machine.complete(found[0], await self._look_up(*found))
                continue
            while taken := machine.take_call():
                await self._call(*taken)
            machine.take_cancels()
            self._drop_abandoned()
            # Taking a call can open a request for more budget.
            for event in machine.take_events():
                await self._note(event)
            if not machine.busy:
                return

    async def _note(self, event: Event) -> None:
        trace, kind = self._trace, event["kind"]
        trace.events.append(event)
        if self._watch:
            self._watch(self._machine, event)
        if kind == "request_opened":
            request = Request.model_validate(event["state"])
            asked = trace.requests[request.id] = Asked(request, await trace.data(request.data))
            asked.effects = event.get("context", {}).get("effects", [])
            if why := self._world.decide(asked):
                self._undecided[request.id] = why
            for said in asked.said:
                self._expect(said.at, said.order, partial(_tell, request, said))
        elif kind == "request_closed" and event["request"] in trace.requests:
            trace.requests[event["request"]].outcome = event["outcome"]
        elif kind == "decision" and "refused" in event:
            self._undecided[event.get("request", "")] = f"its decision was refused. {event['reason']}".rstrip(".")

    async def _look_up(self, number: int, lookup: Lookup) -> Outcome:
        if lookup.value is None:
            key, task = lookup.recall or "", self._state.tasks[number]
            outcome = self._trace.recalled[key] = self._world.recall(key, task)
            if outcome.value is not None and task.then == "request.recalled":
                request = Request.model_validate(task.note["request"] | {"id": task.note["name"], "step": task.step})
                data = await self._trace.data(request.data)
                asked = self._trace.requests[request.id] = Asked.carried(request, data, outcome.peeked())
                asked.effects = task.note["context"].get("effects", [])
            return outcome
        try:
            return Outcome(value=await self._trace.resolver.evaluate(lookup.value, peek=lookup.peek))
        except Exception as error:
            return _failed(error)

    async def _call(self, number: int, call: Call) -> None:
        state, resolver = self._state, self._trace.resolver
        step = state.tasks[number].note["step"]
        try:
            request = await resolver.resolve(call.request)
        except Exception as error:
            self._machine.complete(number, _failed(error))
            return
        approvals = approvals_before(self._program, state, step, call)
        made = Made(call, step, request, state.now, call_key(state.origin.lineage, call, request), approvals)
        self._trace.calls.append(made)
        try:
            made.answer = await self._world.call(made, resolver)
        except Unanswered as why:
            self._unanswered[number] = Gap("call", call.id, step, str(why))
        else:
            self._expect(made.answer.at, made.answer.order, partial(self._complete, number, made.answer))

    def _complete(self, number: int, answer: Answer, machine: Machine) -> None:
        self._trace.seconds += max(0, answer.at - self._state.now)
        machine.complete(number, answer.outcome)

    def _drop_abandoned(self) -> None:
        """A call that no step waits for any more must not keep the run from its end."""
        for number in [n for n in self._unanswered if self._state.tasks[n].note["then"] == "abandoned"]:
            del self._unanswered[number]
            self._machine.complete(number, Outcome(error=Failure(code="cancelled", message="The call was cancelled.")))

    def _may_fire(self, due: float) -> bool:
        """Not knowing is not silence: a timer that would only measure our ignorance is turned off."""
        tasks = [task for task in self._state.tasks.values() if task.due == due and task.outcome is None]
        blind = [task for task in tasks if due > self._known_until(task)]
        for task in blind:
            self._silenced.append((task, due))
            task.due = None
        return len(blind) < len(tasks)

    def _known_until(self, task: Task) -> float:
        if task.request is not None:
            return self._trace.requests[task.request.id].silent_until
        if task.event is not None:
            return self._world.quiet_until
        if not task.sleep:
            # A step's deadline is as blind as anything that waits inside the step.
            inside = (f"{task.step}.", f"{task.step}:")
            waits = [
                -math.inf if number in self._unanswered else self._known_until(other)
                for number, other in self._state.tasks.items()
                if f"{other.step}.".startswith(inside) and self._is_left_waiting(number, other)
            ]
            return min([self._world.horizon, *waits])
        return self._world.horizon

    def _is_left_waiting(self, number: int, task: Task) -> bool:
        return number in self._unanswered or task.request is not None or task.event is not None

    def _gap(self, number: int, task: Task) -> Gap | None:
        if task.outcome is not None:
            return None
        if task.request is not None:
            why = self._undecided.get(task.request.id, "no decision ends it")
            return Gap("request", task.request.id, task.request.step or None, why)
        if task.event is not None:
            return Gap("event", task.step or "", task.step, f"no event '{task.event}' comes")
        if task.sleep:
            return Gap("timer", task.step or "", task.step, "its time has not come")
        return self._unanswered.get(number)


def _failed(error: Exception) -> Outcome:
    # An outage of the store that holds a recording's values says nothing about the flow.
    if getattr(error, "code", None) == "no_database":
        raise error
    return Outcome(error=failure_of(error))


def _tell(request: Request, said: Said, machine: Machine) -> None:
    if said.body["decision"] == SETTLED:
        machine.settle_late(request.id.rpartition(":")[0])
    elif machine.request(request.id) is not None:
        anyone = dict.fromkeys(request.approvers + request.escalate_to, True)
        machine.decide({**said.body, "request": request.id}, said.at, anyone if said.groups is None else said.groups)
