"""Drives the core for one execution of a run: until the run is over, or until the history is long enough."""

import asyncio
from functools import partial
from typing import Any

from temporalio import workflow

from perdure import wire
from perdure.core.effects import Call, Lookup, Outcome
from perdure.core.machine import Machine
from perdure.core.plain import decode, encode
from perdure.workflows.effects import HISTORY_BYTES, TASK_BYTES, Effects, outcome_of
from perdure.workflows.logbook import Logbook
from perdure.workflows.signals import Signals

SLICE = 100
"""Pieces of the core's work between two yields, so that no activation is taken for a deadlock."""
MAX_CALLS = 1000
MAX_LOOKUPS = 8
JOB_BYTES = 32 * 1024


class Driver:
    def __init__(self, machine: Machine, pace: wire.Pace, effects: Effects, signals: Signals, log: Logbook) -> None:
        self._machine = machine
        self._effects = effects
        self._signals = signals
        self._log = log
        self._event_limit = effects.history_events + pace.history_events
        self._byte_limit = effects.history_bytes + HISTORY_BYTES
        self._calls: dict[int, asyncio.Task[Any]] = {}
        self._lookups: dict[int, asyncio.Task[None]] = {}
        self._timer: tuple[float, asyncio.Task[None]] | None = None
        self._fired: float | None = None
        self._stirred = False
        self._cancel = False
        self._work = 0

    def cancel(self) -> None:
        self._cancel = self._stirred = True

    @property
    def _rolling(self) -> bool:
        return self._effects.history_events >= self._event_limit or self._effects.history_bytes >= self._byte_limit

    async def drive(self) -> None:
        machine, log = self._machine, self._log
        while True:
            self._stirred = False
            if not self._rolling:
                self._work += machine.advance(workflow.time(), SLICE)
                await self._issue()
            for number in machine.take_cancels():
                if number in self._calls:
                    self._calls[number].cancel()
            log.collect()
            # What is already in the history goes first, so that a signal finds the request that its sender saw.
            settled = self._rolling or not (machine.busy or self._lookups)
            if self._effects.task_bytes >= TASK_BYTES:
                await self._effects.queued(wire.READY)
                await self._take_news()
            elif log.full or self._work >= SLICE:
                self._work = 0
                await log.save()
            elif settled and (self._signals.unread or self._cancel or self._fired is not None):
                await self._take_news()
            elif (machine.state.over or self._rolling) and not (self._calls or self._lookups):
                await log.save()
                if not self._signals.unread and not self._cancel:
                    return
            elif machine.busy and not self._rolling:
                continue
            elif settled and log.due(idle=not self._calls):
                await log.save()
            elif not self._stirred:
                await self._wait(settled)

    async def _wait(self, settled: bool) -> None:
        self._set_timer()
        self._log.preview()
        await workflow.wait_condition(lambda: self._stirred or (settled and bool(self._signals.unread)))
        self._work = 0

    async def _take_news(self) -> None:
        """The cancellation, or else one signal, or else the timer: a timer never overtakes a signal."""
        machine = self._machine
        self._work += 1
        if self._cancel:
            self._cancel = False
            machine.cancel()
        elif self._signals.unread:
            at = await self._signals.time_of_next(machine)
            if machine.next_due is not None and machine.next_due <= at:
                machine.tick(at)
                machine.advance(workflow.time(), SLICE)
            await self._signals.deliver_next(machine, at)
        elif self._fired is not None:
            reached, self._fired = self._fired, None
            machine.tick(reached)

    async def _issue(self) -> None:
        machine, effects = self._machine, self._effects
        while len(self._lookups) < MAX_LOOKUPS and effects.task_bytes < TASK_BYTES and (found := machine.take_lookup()):
            self._lookups[found[0]] = asyncio.create_task(self._look_up(*found))
        while len(self._calls) < MAX_CALLS and effects.task_bytes < TASK_BYTES and not self._rolling:
            # A pause or a cancellation that has already arrived must be in time to hold the call back.
            if self._signals.unread or self._cancel or (taken := machine.take_call()) is None:
                return
            await self._call(*taken)

    def _job(self, **work: Any) -> bytes:
        origin = self._machine.state.origin
        return wire.Job(lineage=origin.lineage, attempt=origin.attempt, user=origin.user, **work).encode()

    async def _call(self, number: int, call: Call) -> None:
        step = self._machine.state.tasks[number].note["step"]
        job = self._job(call=call, step=None if step == call.id else step or "")
        if len(job) > JOB_BYTES:
            stored = await self._effects.local(wire.PUT, encode(self._machine.state.origin.lineage), job)
            job = self._job(stored=decode(stored)["pages"])
        self._calls[number] = handle = self._effects.start_call(f"{number} {call.id[-200:]}", job)
        handle.add_done_callback(partial(self._called, number))

    def _called(self, number: int, handle: asyncio.Task[Any]) -> None:
        del self._calls[number]
        self._effects.task_bytes = 0
        self._complete(number, outcome_of(handle))

    async def _look_up(self, number: int, lookup: Lookup) -> None:
        result = await self._effects.local(wire.LOOKUP, self._job(lookup=lookup))
        del self._lookups[number]
        self._complete(number, Outcome.model_validate_json(result))

    def _complete(self, number: int, outcome: Outcome) -> None:
        self._machine.complete(number, outcome)
        self._stirred = True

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
        self._timer, self._fired, self._stirred = None, max(due, workflow.time()), True
