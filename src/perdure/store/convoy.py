"""Sends the same statement of many calls in one round trip, with one wait for the disk."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

Arguments = tuple[Any, ...]
Rider = tuple[Arguments, asyncio.Future[Any]]

MOST = 32
"""So few leave in one write, and a process that freezes can't hold half a batch's locks."""
_TICK = 0.001


class Convoy:
    """One batch is under way at a time, and whoever comes meanwhile goes with the next.

    `send` gives one result for each set of arguments, in their order. `linger` is the longest wait for company.
    """

    def __init__(
        self, send: Callable[[list[Arguments]], Awaitable[Sequence[Any]]], linger: Callable[[], float]
    ) -> None:
        self._send = send
        self._linger = linger
        self._waiting: list[Rider] = []
        self._sending: asyncio.Task[None] | None = None

    async def join(self, arguments: Arguments) -> Any:
        self._waiting.append((arguments, result := asyncio.get_running_loop().create_future()))
        if self._sending is None or self._sending.done():
            self._sending = asyncio.create_task(self._drain())
        return await result

    async def _drain(self) -> None:
        while self._waiting:
            await self._gather(time.monotonic() + self._linger())
            riders, self._waiting = self._waiting[:MOST], self._waiting[MOST:]
            await self._carry([rider for rider in riders if not rider[1].done()])

    async def _gather(self, until: float) -> None:
        """Only while the process has other work, which may bring company. Then the wait costs nothing."""
        used = None
        while len(self._waiting) < MOST and time.monotonic() < until:
            before, used = used, time.process_time()
            if before is not None and used - before < _TICK / 2:
                return
            await asyncio.sleep(_TICK)

    async def _carry(self, riders: list[Rider]) -> None:
        try:
            results = await self._send([arguments for arguments, _ in riders]) if riders else []
        except Exception as error:
            results = [error] * len(riders)
        for (_, waiter), result in zip(riders, results, strict=True):
            if not waiter.done():
                (waiter.set_exception if isinstance(result, Exception) else waiter.set_result)(result)
