"""The one workflow: it runs any flow."""

import asyncio
from collections.abc import Sequence

from temporalio import workflow
from temporalio.common import RawValue, SearchAttributeKey
from temporalio.exceptions import ActivityError, ApplicationError, CancelledError

import perdure.nodes  # noqa: F401  (a program names node kinds)
from perdure import wire
from perdure.core.effects import Failure
from perdure.core.flow import Program
from perdure.core.machine import Machine
from perdure.core.plain import decode, encode
from perdure.core.state import State
from perdure.workflows.driver import Driver
from perdure.workflows.effects import Effects
from perdure.workflows.logbook import Logbook
from perdure.workflows.signals import Signals

MAX_STATE_BYTES = 32 * 2**20
_ABSENT = wire.pack(b"")
_SCHEDULED = SearchAttributeKey.for_datetime("TemporalScheduledStartTime")


# The sandbox would import the core again for every run. An import rule keeps the core deterministic instead.
@workflow.defn(name=wire.RUN, sandboxed=False)
class RunWorkflow:
    logbook = Logbook

    def __init__(self) -> None:
        self._effects = Effects()
        self._signals = Signals(self._effects)
        self._driver: Driver | None = None
        self._cancelled = False

    @workflow.signal(dynamic=True)
    def signal(self, name: str, arguments: Sequence[RawValue]) -> None:
        """Raw, so that no payload can fail to decode, and every signal keeps its place in the history's order."""
        self._signals.receive(name, arguments)

    @workflow.run
    async def run(self, first: RawValue, state: RawValue = _ABSENT, pace: RawValue = _ABSENT) -> RawValue:
        """Takes a program, a state and a pace; or only a `wire.Launch`."""
        # Given fewer arguments than are declared, the SDK decodes them without their types.
        given = [encode(first)] if state is _ABSENT else [part.payload.data for part in (first, state, pace)]
        # Cancelling is the core's business: it has calls to drain and writes to undo.
        execution = asyncio.create_task(self._execute(given))
        while not execution.done():
            try:
                await asyncio.shield(execution)
            except asyncio.CancelledError:
                if execution.cancelled():
                    raise
                self._cancelled = True
                if self._driver is not None:
                    self._driver.cancel()
        ended, carried = execution.result()
        if carried is not None:
            workflow.continue_as_new(args=[wire.pack(part) for part in carried])
        if ended.ending == "cancelled":
            raise CancelledError("The run was cancelled.")
        if ended.error is not None:
            place = f"{ended.error.node}: " if ended.error.node else ""
            raise ApplicationError(place + ended.error.message, type=ended.error.code, non_retryable=True)
        outputs = ended.outputs or {}
        return wire.pack(encode({"outputs": outputs["is"]} if "is" in outputs else {"stored": outputs["ref"]}))

    async def _execute(self, given: list[bytes]) -> tuple[State, list[bytes] | None]:
        """Gives the state, and the arguments of the next execution unless the run is over."""
        effects = self._effects
        carried_program, carried_state, carried_pace = given if len(given) == 3 else await self._prepare(given[0])
        program = Program.from_encoded(await effects.uncarry(carried_program))
        machine = Machine(program, State.model_validate_json(await effects.uncarry(carried_state)))
        pace = wire.Pace.model_validate_json(carried_pace)
        effects.new_task()
        machine.begin(effects.now)
        machine.note("execution", id=workflow.info().original_execution_run_id)
        log = self.logbook(machine, program.flow.name, pace.rollovers, effects)
        self._driver = Driver(machine, pace, effects, self._signals, log)
        if self._cancelled:
            self._driver.cancel()
        while True:
            await self._driver.drive()
            if machine.state.over:
                return machine.state, None
            encoded = machine.state.encode()
            if len(encoded) > MAX_STATE_BYTES and machine.state.ending is None:
                message = "The steps under way hold over 32 MiB between them. Lower a map's 'concurrency'."
                machine.fail(Failure(code="too_wide", message=message))
                continue
            self._cancelled = False
            carried_state = await effects.carry(machine.state.origin.lineage, encoded)
            # Whatever came while the state was being stored belongs in it.
            if not self._signals.unread and not self._cancelled:
                pace.rollovers += 1
                return machine.state, [self._signals.moved_to or carried_program, carried_state, pace.encode()]

    async def _prepare(self, launch: bytes) -> list[bytes]:
        scheduled = workflow.info().typed_search_attributes.get(_SCHEDULED)
        request = [launch.decode(errors="replace"), scheduled and scheduled.timestamp()]
        try:
            return [part.encode() for part in decode(await self._effects.queued(wire.PREPARE, encode(request), 60))]
        except ActivityError as error:
            # So that a parent finds the code where it finds that of any other failure.
            raise error.cause or error from None
