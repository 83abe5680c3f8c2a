"""Moves a waiting run to another version: its log is replayed there, and the run goes on from the state that gives."""

import asyncio
import time
from contextlib import aclosing, suppress
from dataclasses import replace

from perdure import wire
from perdure.core.flow import Program
from perdure.core.run import Event
from perdure.core.state import State
from perdure.errors import InvalidError, PerdureError
from perdure.flows.inputs import check_inputs
from perdure.releases.comparing import compare
from perdure.releases.recorded import same
from perdure.releases.recording import MemoryBlobs, Recording, load
from perdure.releases.replaying import disagreements, replay
from perdure.releases.trace import Trace
from perdure.starter import deciding
from perdure.starter.connection import Connection
from perdure.starter.following import follow
from perdure.starter.starting import carry
from perdure.store import changes, log, runs
from perdure.store.blobs import Blobs
from perdure.workflows.moving import is_at_rest

TRIES = 3
MAX_ADDED_EVENTS = 1000


async def move(connection: Connection, run: str, program: Program, by: str) -> None:
    for _ in range(TRIES):
        if (row := await connection.row(run)).version == program.version:
            return
        (recording,) = await load(connection.database, [row])
        state, added, values = await rebuild(recording, program, time.time())
        if not await changes.count_workers(connection.database, row.queue):
            raise PerdureError("not_movable", f"Moving run '{run}' needs a worker. Start one.")
        blobs = Blobs(connection.database, row.origin.lineage)
        for key, value in values.items():
            await blobs.put(key, value)
        parts = {
            "program": await carry(connection, row, program.encoded),
            "state": await carry(connection, row, state.encode()),
        }
        order = wire.Move.model_validate(
            {"version": program.version, "by": by, "seq": row.seq, "events": added} | parts
        )
        if await deciding.signal(connection, row, wire.MOVE, order.encode()):
            await _answered(connection, row)
    if (await connection.row(run)).version != program.version:
        raise PerdureError("not_movable", f"Run '{run}' kept moving on. Try again when it waits.")


async def _answered(connection: Connection, row: runs.RunRow) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(deciding.REPLY_SECONDS), aclosing(follow(connection, row.id, to_end=True)) as rows:  # type: ignore[type-var]
            async for _ in rows:
                if await log.read(connection.database, row.id, row.seq, kinds=["moved", "signal"]):
                    return
            return
    raise PerdureError(
        "not_movable", f"No worker has answered yet. Run '{row.id}' will move if it is still where it was."
    )


async def rebuild(recording: Recording, program: Program, now: float) -> tuple[State, list[Event], dict[str, bytes]]:
    """The run's state on the other version, the events of the steps that this adds, and the values that they store."""

    def refusal(why: str) -> PerdureError:
        return PerdureError("not_movable", f"Run '{recording.id}' can't move to {program.version}. {why}")

    if recording.summary.status not in runs.OPEN:
        raise refusal(f"It is {recording.summary.status}; `perdure fork` with --flow runs it again there.")
    before = await replay(recording)
    if not is_at_rest(before.state) or not recording.latest_try:
        raise refusal("It is not waiting. Try again when it is.")
    if any(gap.kind == "request" and before.requests[gap.id].request.kind in ("write", "undo") for gap in before.gaps):
        raise refusal("Settle its doubtful write first.")
    inputs = await before.data(recording.origin.inputs)
    try:
        if not same(check_inputs(program.flow, dict(inputs)), inputs):
            raise refusal("That version would give it other inputs, and a run's inputs never change.")
    except InvalidError as error:
        raise refusal(error.message) from None
    moved = replace(recording, program=program, blobs=MemoryBlobs(behind=recording.blobs))
    after = await replay(moved)
    if why := await _unclean(recording, before, after):
        raise refusal(why)
    state = after.state
    if late := next((task for task in state.tasks.values() if task.outcome is None and (task.due or now) < now), None):
        raise refusal(f"{late.step}: its time there has already run out.")
    added = [event for event in after.events if "step" in event and event["step"] not in before.steps]
    if len(added) > MAX_ADDED_EVENTS:
        raise refusal(f"That version adds more than {MAX_ADDED_EVENTS // 2} steps to what it has done.")
    return state, added, moved.blobs.held


async def _unclean(recording: Recording, before: Trace, after: Trace) -> str | None:
    """The other version must have made the same calls, got the same results, and come to wait for the same things."""
    if differences := (await compare(recording.id, before, after)).differences:
        return f"{differences[0].place}: {differences[0].message}"
    if faults := disagreements(recording, before) + disagreements(recording, after):
        return faults[0]
    old, new = _dealings(before), _dealings(after)
    if odd := sorted((old | new)[key] for key in old.keys() ^ new.keys()):
        return f"{odd[0]}: the two versions do not have this call or wait in common."
    return None if is_at_rest(after.state) else "It would not be waiting there."


def _dealings(trace: Trace) -> dict[str, str]:
    return {made.key: made.id for made in trace.calls} | {str(gap): gap.id for gap in trace.gaps}
