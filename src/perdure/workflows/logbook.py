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
        self._showing: tuple[int, str] | None = None
        self._urgent = False
        self.opens_request = False
        self._saved_status = "running"
        self._task = (0, 0)

    def collect(self) -> None:
        for event in self._machine.take_events():
            self._unsaved.append(event)
            self._urgent |= event["kind"].startswith(_URGENT)
            self.opens_request |= event["kind"] == "request_opened"

    @property
    def full(self) -> bool:
        return len(self._unsaved) >= BATCH_EVENTS

    def due(self, *, idle: bool) -> bool:
        return self._urgent or self._machine.status != self._saved_status or (idle and bool(self._unsaved))

    async def save(self) -> None:
        self.collect()
        self._note_task()
        batch = self._batch(self._unsaved, durable=True)
        self._unsaved, self._previewed, self._urgent, self._saved_status = [], 0, False, self._machine.status
        self._showing, self.opens_request = None, False
        self._effects.task_bytes += 200 * len(batch.events)
        await self.write(batch)

    async def write(self, batch: wire.Batch) -> None:
        await self._effects.local(wire.LOG, batch.encode())

    def preview(self) -> None:
        """The worker fetches the events when it is ready to write them, by when a short run has saved them anyway."""
        if len(self._unsaved) > self._previewed and not self._urgent and (host := live_host()):
            self._note_task()
            self._showing = self._position()
            host.preview(self._machine.state.origin.id, self._shown)

    def _shown(self) -> wire.Batch | None:
        """None if the run has moved on without pausing to be seen."""
        showing, self._showing = self._showing, None
        if showing != self._position():
            return None
        events, self._previewed = self._unsaved[self._previewed :], len(self._unsaved)
        return self._batch(events, durable=False)

    def _position(self) -> tuple[int, str]:
        return self._machine.state.carried.seq, self._machine.status

    def _note_task(self) -> None:
        # Tries of a workflow task that keeps failing see one length of history, so only their times order them.
        if (length := workflow.info().get_current_history_length()) != self._task[0]:
            self._task = length, workflow.time_ns()

    def _batch(self, events: list[Event], *, durable: bool) -> wire.Batch:
        state = self._machine.state
        origin = state.origin
        return wire.Batch(
            run=origin.id,
            flow=self._flow,
            lineage=origin.lineage,
            attempt=origin.attempt,
            fence=[origin.attempt, self._rollovers, *self._task, state.carried.seq, durable],
            events=events,
            summary=self._machine.summary().as_json(),
        )
