"""Hands signals to the core, in order, each with the time at which it counts."""

from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from temporalio import workflow
from temporalio.common import RawValue

from perdure import wire
from perdure.core.effects import Lookup, Outcome
from perdure.core.machine import Machine
from perdure.core.plain import decode, encode, to_plain
from perdure.core.values import INLINE_BYTES, PEEK_BYTES, inline
from perdure.core.waits import is_event
from perdure.errors import PerdureError
from perdure.workflows.effects import Effects
from perdure.workflows.moving import move


class Signals:
    def __init__(self, effects: Effects) -> None:
        self._effects = effects
        self._received = 0
        self._times: dict[int, float] = {}
        self.moved_to: bytes | None = None
        """The program, as it is carried, that a move gave the run."""
        self.unread: deque[tuple[int, str, bytes]] = deque()

    def receive(self, name: str, arguments: Sequence[RawValue]) -> None:
        self._effects.now = max(self._effects.now, workflow.time())
        body = arguments[0].payload.data if len(arguments) == 1 else b""
        self._effects.count(4, sum(len(argument.payload.data) for argument in arguments))
        self.unread.append((self._received, name, body))
        self._received += 1

    async def time_of_next(self, machine: Machine) -> float:
        """After an outage, timely and late signals come together. Only the server knows which was which.

        A decision always gets the server's time, because the audit trail must say when it was made.
        """
        due, now, (number, name, _) = machine.next_due, self._effects.now, self.unread[0]
        if name != wire.DECISION and (due is None or now < due):
            return now
        if number not in self._times:
            self._times = dict(enumerate(decode(await self._effects.local(wire.SIGNAL_TIMES, encode(number))), number))
        return self._times.get(number, now)

    async def deliver_next(self, machine: Machine, at: float) -> None:
        _, name, encoded = self.unread.popleft()
        body = None
        with suppress(ValueError, PerdureError):
            body = to_plain(decode(encoded)) if name == wire.EVENT or len(encoded) <= PEEK_BYTES else None
        said: dict[str, Any] = body if isinstance(body, dict) else {}
        by = said["by"][:200] if isinstance(said.get("by"), str) else None
        if name == wire.DECISION:
            request = machine.request(said.get("request"))
            restricted = request is not None and bool(request.approvers)
            machine.decide(body, at, decode(await self._effects.local(wire.GROUPS, encode(by))) if restricted else {})
        elif name == wire.EVENT:
            stored = None
            if len(encoded) > INLINE_BYTES and is_event(body):
                job = wire.Job(lineage=machine.state.origin.lineage, lookup=Lookup(value=inline(said.get("data"))))
                stored = Outcome.model_validate_json(await self._effects.local(wire.LOOKUP, job.encode())).value
            machine.receive(body, at, stored)
        elif name in (wire.PAUSE, wire.RESUME):
            machine.pause(name == wire.PAUSE, by)
        elif name == wire.MOVE:
            self.moved_to = await move(machine, self._effects, encoded) or self.moved_to
        elif name == wire.LATE_RESULT:
            machine.settle_late(body)
        else:
            reason = f"A run takes the signals {', '.join((wire.DECISION, wire.EVENT, wire.PAUSE, wire.RESUME))}."
            machine.note("signal", name=name[:200], by=by, refused="unknown_signal", reason=reason)

    def deliver_cancel(self, machine: Machine) -> None:
        """Our client names the person in the reason, as `by NAME`. Any other reason is kept as a comment."""
        reason = (workflow.cancellation_reason() or "")[:1000]
        said = {"by": reason.removeprefix("by ")} if reason.startswith("by ") else {"comment": reason or None}
        machine.note("cancel_requested", **said)
        machine.cancel()
