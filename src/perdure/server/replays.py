"""Replays runs for the API. Requests are not stored, so a replay is how a step's exact input is found."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from cachetools import TTLCache

from perdure.core.machine import Machine
from perdure.core.run import Event
from perdure.core.scopes import bind
from perdure.core.values import Value
from perdure.releases import recording, replaying
from perdure.releases.recording import MemoryBlobs, Recording
from perdure.releases.trace import Trace
from perdure.starter.connection import Connection
from perdure.store.blobs import Blobs
from perdure.store.runs import RunRow


@dataclass
class Replayed:
    trace: Trace
    reads: dict[str, dict[str, Value]]


class _HomeBlobs:
    """Stored values, read from any thread through the loop that owns the database."""

    def __init__(self, blobs: Blobs) -> None:
        self._blobs, self._loop = blobs, asyncio.get_running_loop()

    async def get(self, key: str) -> bytes:
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(self._blobs.get(key), self._loop))

    async def put(self, key: str, encoded: bytes) -> None:
        raise TypeError("A replay stores nothing.")


async def in_own_loop[Result](work: Callable[[], Awaitable[Result]]) -> Result:
    """For work that computes for long between its awaits. It must not touch the client."""

    async def main() -> Result:
        return await work()

    return await asyncio.to_thread(lambda: asyncio.run(main()))


class Replays:
    """One at a time and in a thread, since a long run takes seconds in which other requests must be answered."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._turn = asyncio.Lock()
        self._recent: TTLCache[tuple[str, str, int], Replayed] = TTLCache(4, 300)

    async def apart[Result](self, work: Callable[..., Awaitable[Result]], *rows: RunRow) -> Result:
        """`work` gets a recording of each run."""
        database = self._connection.database
        async with self._turn:
            loaded = [(await recording.load(database, [row]))[0] for row in rows]
            for one in loaded:
                one.blobs = MemoryBlobs(behind=_HomeBlobs(Blobs(database, one.origin.lineage)))
            return await in_own_loop(lambda: work(*loaded))

    async def of(self, row: RunRow) -> Replayed:
        key = (row.origin.lineage, row.id, row.seq)
        if (found := self._recent.get(key)) is None:
            found = self._recent[key] = await self.apart(_with_reads, row)
        return found


async def _with_reads(run: Recording) -> Replayed:
    reads: dict[str, dict[str, Value]] = {}

    def watch(machine: Machine, event: Event) -> None:
        if event["kind"] == "step_started" and (running := machine.state.steps.get(event["step"])):
            scope = machine.state.scopes[running.scope]
            graph = run.program.graph(scope.flow, scope.path)
            reads[event["step"]] = bind(scope, graph.uses[running.node], graph.needs[running.node])

    return Replayed(await replaying.replay(run, watch), reads)
