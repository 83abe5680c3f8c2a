"""How the workflow runs activities, and what they add to the history.

A replay can hand back the results of local activities in other groups than the run saw. So one coroutine does all the
work, takes those results strictly in the order it asked for them, and keeps its own clock and counts.
"""

import asyncio
import zlib
from collections import deque
from collections.abc import Awaitable, Callable
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RawValue, RetryPolicy

from perdure import wire
from perdure.core.plain import decode, encode

_UNTIL_IT_WORKS = RetryPolicy(initial_interval=timedelta(milliseconds=500), maximum_interval=timedelta(seconds=5))
ONCE = RetryPolicy(maximum_attempts=1)
# After 8 s the SDK closes a workflow task and opens another. If the first has no command, a replay joins the two and
# sees the later one's clock. So a local activity ends sooner, which is a command, or else has a timer beside it.
# A starved worker can still let it happen, and then its task is done again, from a replay.
_EMPTY_TASK_EVENTS = 3
_LOCAL_TIMEOUT, _LONG_TIMEOUT = timedelta(seconds=6), timedelta(seconds=60)

# What one of each adds to a history, rounded up.
_QUEUED_EVENTS, _LOCAL_EVENTS, _EVENT_BYTES = 6, 1, 200
HISTORY_BYTES = 8 * 2**20
TASK_BYTES = 2**20
"""What one workflow task may send, well under the 4 MiB at which the server ends the run."""
_COMMAND_BYTES = 4000

Handle = workflow.ActivityHandle[RawValue]


class Effects:
    def __init__(self) -> None:
        self.now = 0.0
        self.history_events = 0
        self.history_bytes = 0
        self.task_bytes = 0
        self.commands_wait = False
        """A queued activity was started in this workflow task, and goes out only when the task ends."""
        self.unconfirmed = False
        """A quick call has ended in this workflow task, so the history does not have its result yet."""
        self.in_line: deque[Callable[[], Awaitable[None]]] = deque()
        """For each local activity that is out, oldest first: what awaits it and uses its result."""

    def new_task(self) -> None:
        """Something has come that only a new workflow task can bring."""
        self.now = max(self.now, workflow.time())
        self.task_bytes, self.commands_wait, self.unconfirmed = 0, False, False

    def count(self, events: int, payload_bytes: int = 0) -> None:
        self.history_events += events
        self.history_bytes += payload_bytes + events * _EVENT_BYTES

    def sent_queued(self, payload_bytes: int) -> None:
        self.count(_QUEUED_EVENTS, payload_bytes)
        self.task_bytes += payload_bytes + _COMMAND_BYTES
        self.commands_wait = True

    async def queued(self, name: str, argument: bytes = b"null", seconds: float = 10) -> bytes:
        self.sent_queued(len(argument))
        handle: Handle = workflow.start_activity(
            name,
            wire.pack(argument),
            result_type=RawValue,
            start_to_close_timeout=timedelta(seconds=seconds),
            retry_policy=_UNTIL_IT_WORKS,
        )
        await workflow.wait_condition(handle.done)
        self.new_task()
        self.count(0, len(result := handle.result().payload.data))
        return result

    def start_local(self, name: str, *arguments: bytes, timeout: timedelta | None = None) -> Handle:
        """Its arguments never enter the history, so they may be of any size."""
        self.count(_LOCAL_EVENTS)
        self.task_bytes += _COMMAND_BYTES
        packed, timeout = [wire.pack(argument) for argument in arguments], timeout or _LOCAL_TIMEOUT
        return workflow.start_local_activity(
            name, args=packed, result_type=RawValue, schedule_to_close_timeout=timeout, retry_policy=ONCE
        )

    async def result_of(self, local: Handle) -> bytes | None:
        """None if it failed."""
        # A condition is looked at only after all else in the activation, whether or not the result was there already.
        length = workflow.info().get_current_history_length()
        await workflow.wait_condition(local.done)
        grown = workflow.info().get_current_history_length() - length
        if grown == _EMPTY_TASK_EVENTS and not workflow.unsafe.is_replaying():
            raise RuntimeError("This workflow task was held up for too long, and will be done again.")
        result = None if local.exception() else local.result().payload.data
        self.count(0, size := 1000 if result is None else len(result))
        self.task_bytes += size
        return result

    async def local(self, name: str, *arguments: bytes, started: Handle | None = None) -> bytes:
        """Run a local activity until it works."""
        failures, result = 0, await self.result_of(started or self.start_local(name, *arguments))
        while result is None:
            if failures:
                self.count(5)
                await workflow.sleep(2**failures)
            failures = min(failures + 1, 9)
            # A local activity's retries fill the history, and a queued one's do not: it waits out the outage.
            await self.queued(wire.READY)
            self.count(2)
            beside = asyncio.create_task(workflow.sleep(2 * _LONG_TIMEOUT))
            result = await self.result_of(self.start_local(name, *arguments, timeout=_LONG_TIMEOUT))
            beside.cancel()
        return result

    async def carry(self, lineage: str, encoded: bytes) -> bytes:
        """A program or a state in a form that fits a payload."""
        return encoded if len(encoded) <= wire.CARRY_BYTES else await self.local(wire.PUT, encode(lineage), encoded)

    async def uncarry(self, carried: bytes) -> bytes:
        if not carried.startswith(b'{"pages":'):
            return carried
        pages = [await self.queued(wire.PAGE, encode(key)) for key in decode(carried)["pages"]]
        return zlib.decompress(b"".join(pages))
