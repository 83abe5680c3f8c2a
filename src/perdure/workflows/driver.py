"""Drives the core for one execution of a run: until the run is over, or until the history is long enough."""

import asyncio
from functools import partial

from temporalio import workflow

from perdure import wire
from perdure.core.effects import Outcome
from perdure.core.machine import Machine
from perdure.workflows.calling import Calling
from perdure.workflows.effects import HISTORY_BYTES, TASK_BYTES, Effects, Handle
from perdure.workflows.logbook import Logbook
from perdure.workflows.signals import Signals

SLICE = 400
"""Pieces of the core's work between two yields, so that no activation holds the worker up."""
MAX_CALLS = 1000
MAX_LOOKUPS = 8


class Driver:
    def __init__(self, machine: Machine, pace: wire.Pace, effects: Effects, signals: Signals, log: Logbook) -> None:
        self._machine = machine
        self._effects = effects
        self._signals = signals
        self._log = log
        self._event_limit = effects.history_events + pace.history_events
        self._byte_limit = effects.history_bytes + HISTORY_BYTES
        self._calls = Calling(machine.state.origin, effects, machine.complete)
        self._lookups = 0
        self._timer: tuple[float, asyncio.Task[None]] | None = None
        self._fired: float | None = None
        self._cancel = False
        self._work = 0

    def cancel(self) -> None:
        self._cancel = True

    @property
    def _rolling(self) -> bool:
        return self._effects.history_events >= self._event_limit or self._effects.history_bytes >= self._byte_limit

    def _has_news(self) -> bool:
        return bool(self._signals.unread) or self._cancel or self._fired is not None

    async def drive(self) -> None:
        machine, log, effects, calls = self._machine, self._log, self._effects, self._calls
        while True:
            while calls.landed and effects.task_bytes < TASK_BYTES:
                await calls.take_landed()
            if not self._rolling:
                self._work += machine.advance(effects.now, SLICE)
                await self._issue()
            for number in machine.take_cancels():
                calls.cancel(number)
            log.collect()
            # What is already in the history goes first, so that a signal finds the request that its sender saw.
            settled = self._rolling or not (machine.busy or self._lookups)
            # And a request is shown only once the history has all that led to it.
            if effects.task_bytes >= TASK_BYTES or (log.opens_request and effects.unconfirmed):
                self._set_timer()
                await effects.queued(wire.READY)
                await self._take_news()
            elif log.full or self._work >= SLICE:
                self._work = 0
                await log.save()
            elif settled and self._has_news():
                await self._take_news()
            elif (machine.state.over or self._rolling) and not (calls or self._lookups):
                await log.save()
                if not self._has_news():
                    return
            elif machine.busy and not self._rolling:
                continue
            elif settled and log.due(idle=not calls):
                await log.save()
            else:
                await self._wait()

    async def _wait(self) -> None:
        self._set_timer()
        self._log.preview()
        self._work = 0
        if self._effects.in_line:
            await self._effects.in_line.popleft()()
        else:
            await workflow.wait_condition(lambda: bool(self._calls.landed) or self._has_news())
            self._effects.now = max(self._effects.now, workflow.time())

    async def _take_news(self) -> None:
        """The cancellation, or else one signal, or else the timer: a timer never overtakes a signal."""
        machine = self._machine
        self._work += 1
        if self._cancel:
            self._cancel = False
            self._signals.deliver_cancel(machine)
        elif self._signals.unread:
            at = await self._signals.time_of_next(machine)
            if machine.next_due is not None and machine.next_due <= at:
                machine.tick(at)
                machine.advance(self._effects.now, SLICE)
            await self._signals.deliver_next(machine, at)
        elif self._fired is not None:
            reached, self._fired = self._fired, None
            machine.tick(reached)

    async def _issue(self) -> None:
        machine, effects = self._machine, self._effects
        while self._lookups < MAX_LOOKUPS and effects.task_bytes < TASK_BYTES and (found := machine.take_lookup()):
            job = wire.Job(lineage=machine.state.origin.lineage, lookup=found[1]).encode()
            effects.in_line.append(partial(self._looked_up, found[0], job, effects.start_local(wire.LOOKUP, job)))
            self._lookups += 1
        while len(self._calls) < MAX_CALLS and effects.task_bytes < TASK_BYTES:
            # A pause or a cancellation that has already arrived must be in time to hold the call back.
            if self._rolling or self._signals.unread or self._cancel or (taken := machine.take_call()) is None:
                return
            await self._calls.start(*taken, machine.state.tasks[taken[0]].note["step"], expectant=machine.expectant)

    async def _looked_up(self, number: int, job: bytes, started: Handle) -> None:
        result = await self._effects.local(wire.LOOKUP, job, started=started)
        self._lookups -= 1
        self._machine.complete(number, Outcome.model_validate_json(result))

    def _set_timer(self) -> None:
        due = self._machine.next_due
        if self._timer is not None and self._timer[0] != due:
            self._timer[1].cancel()
            self._timer = None
        if self._timer is None and due is not None and self._fired is None:
            self._effects.count(5)
            self._timer = due, asyncio.create_task(self._sleep(due))

    async def _sleep(self, due: float) -> None:
        # Even a time that has passed gets a real timer, which fires behind every signal that the server holds.
        await workflow.sleep(max(due - workflow.time(), 0.001))
        self._effects.new_task()
        self._timer, self._fired = None, max(due, workflow.time())
