"""Swaps a waiting run's program and state for those that a replay on another version gave."""

from perdure import wire
from perdure.core.flow import Program
from perdure.core.machine import Machine
from perdure.core.plain import encode
from perdure.core.state import State
from perdure.errors import PerdureError
from perdure.workflows.effects import Effects


def is_at_rest(state: State) -> bool:
    """It waits for nothing but people, events and timers."""
    working = any(task.call or task.lookup for task in state.tasks.values() if task.outcome is None)
    return not (working or state.ending or (state.agenda and not state.paused))


async def move(machine: Machine, effects: Effects, encoded: bytes) -> bytes | None:
    """Gives the new program as it is carried, unless the order is refused."""
    live = machine.state
    try:
        order = wire.Move.model_validate_json(encoded)
        if order.seq != live.carried.seq or not is_at_rest(live):
            raise PerdureError("stale", "The run has gone on since the move was prepared.")
        program = Program.from_encoded(await effects.uncarry(order.program.encode()))
        state = State.model_validate_json(await effects.uncarry(order.state.encode()))
        if state.origin != live.origin or program.version != order.version:
            raise PerdureError("malformed", "The move was prepared for another run or version.")
        added = [
            (event["kind"], {k: v for k, v in event.items() if k not in ("seq", "at", "kind")})
            for event in order.events
        ]
        Machine(program, state)
    except (ValueError, LookupError, PerdureError) as error:
        code, reason = getattr(error, "code", "malformed"), getattr(error, "message", "Use `perdure move`.")
        machine.note("signal", name=wire.MOVE, refused=code, reason=reason)
        return None
    await effects.queued(wire.MOVED, encode([live.origin.id, order.version]))
    state.carried.seq, state.carried.usage = live.carried.seq, live.carried.usage
    state.now, state.last_task = max(state.now, live.now), max(state.last_task, live.last_task)
    # The driver and the logbook hold this machine, so it is the same one that goes on.
    Machine.__init__(machine, program, state)
    machine.note("moved", version=order.version, by=order.by)
    for kind, facts in added:
        machine.note(kind, **facts)
    for request in machine.open_requests:
        machine.note("request_changed", step=request.step, request=request.id, state=request.as_json())
    return order.program.encode()
