"""The Temporal clients of this process's workers. An eager start reaches only the worker of the client that sent it."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager

from temporalio.client import Client as Temporal

_START_SECONDS = 2.0


class Lanes:
    def __init__(self, otherwise: Temporal, connect: Callable[[], Awaitable[Temporal]]) -> None:
        self._otherwise = otherwise
        self._connect = connect
        self._spare: list[Temporal] = []
        self._open: deque[Temporal] = deque()
        self._starts: set[asyncio.Future[None]] = set()

    @asynccontextmanager
    async def borrowed(self, count: int) -> AsyncIterator[list[Temporal]]:
        """A client can't be closed, so it is kept for the next worker."""
        clients, self._spare = self._spare[:count], self._spare[count:]
        clients += await asyncio.gather(*(self._connect() for _ in range(count - len(clients))))
        yield clients
        self._spare += clients

    @asynccontextmanager
    async def opened(self, clients: list[Temporal]) -> AsyncIterator[None]:
        """Runs are started through these meanwhile."""
        self._open += clients
        try:
            yield
        finally:
            for client in clients:
                self._open.remove(client)
            # A task that came back to a worker which has gone would wait for its timeout.
            if self._starts:
                await asyncio.wait(self._starts, timeout=_START_SECONDS)

    @contextmanager
    def for_start(self) -> Iterator[Temporal]:
        """Each lane in its turn."""
        self._open.rotate()
        self._starts.add(start := asyncio.get_running_loop().create_future())
        try:
            yield self._open[0] if self._open else self._otherwise
        finally:
            self._starts.remove(start)
            start.set_result(None)
