"""Gets the core's events into Postgres: durably where it matters, and at once, unconfirmed, for those who watch."""

from temporalio import workflow

from perdure import wire
from perdure.core.machine import Machine
from perdure.core.run import Event
from perdure.workflows.effects import Effects
from perdure.workflows.host import live_host

BATCH_EVENTS = 200
_URGENT = ("request_", "decision", "event", "cancel", "signal", "remember", "paused", "resumed")


class Logbook:
    def __init__(self, machine: Machine, flow: str, rollovers: int, effects: Effects) -> None:
        self._machine = machine
        self._flow = flow
        self._rollovers = rollovers
        self._effects = effects
        self._unsaved: list[Event] = []
        self._previewed = 0
        self._urgent = False
        self.opens_request = False
        self._saved_status = "running"
        self._task = (0, 0)

    def collect(self) -> None:
        events = self._machine.take_events()
        self._unsaved += events
        self._urgent |= any(event["kind"].startswith(_URGENT) for event in events)
        self.opens_request |= any(event["kind"] == "request_opened" for event in events)

    @property
    def full(self) -> bool:
        return len(self._unsaved) >= BATCH_EVENTS

    def due(self, *, idle: bool) -> bool:
        return self._urgent or self._machine.status != self._saved_status or (idle and bool(self._unsaved))

    async def save(self) -> None:
        self.collect()
        batch = self._batch(self._unsaved, durable=True)
        self._unsaved, self._previewed, self._urgent, self._saved_status = [], 0, False, self._machine.status
        self.opens_request = False
        self._effects.task_bytes += 200 * len(batch.events)
        await self.write(batch)

    async def write(self, batch: wire.Batch) -> None:
        await self._effects.local(wire.LOG, batch.encode())

    def preview(self) -> None:
        if len(self._unsaved) > self._previewed and not self._urgent and (host := live_host()):
            host.preview(self._batch(self._unsaved[self._previewed :], durable=False))
            self._previewed = len(self._unsaved)

    def _batch(self, events: list[Event], *, durable: bool) -> wire.Batch:
        state = self._machine.state
        origin, length = state.origin, workflow.info().get_current_history_length()
        # Tries of a workflow task that keeps failing see one length of history, so only their times order them.
        if length != self._task[0]:
            self._task = length, workflow.time_ns()
        return wire.Batch(
            run=origin.id,
            flow=self._flow,
            lineage=origin.lineage,
            attempt=origin.attempt,
            fence=[origin.attempt, self._rollovers, *self._task, state.carried.seq, durable],
            events=events,
            summary=self._machine.summary().as_json(),
        )
