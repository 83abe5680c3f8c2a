"""Whether this worker, or Temporal, has more work than it can keep up with.

Calls then look slower than they are. Queuing them, at several times the cost, would only make things worse.
"""

import asyncio
import time

HALF_LIFE = 5.0
HOLD_SECONDS = 5.0
"""Full strain lasts at least this long, since the relief that it brings would end it at once."""


class _Delay:
    """A running mean, from 0 when `calm` to 1 when `saturated`. One stall barely moves it, and it fades by itself."""

    def __init__(self, calm: float, saturated: float) -> None:
        self._calm, self._saturated = calm, saturated
        self._mean = self._at = 0.0

    def _faded(self) -> float:
        return float(self._mean * 0.5 ** ((time.monotonic() - self._at) / HALF_LIFE))

    def add(self, seconds: float) -> None:
        mean = self._faded()
        self._mean, self._at = mean + (min(seconds, 3 * self._saturated) - mean) / 32, time.monotonic()

    @property
    def level(self) -> float:
        return min(max(self._faded() - self._calm, 0) / (self._saturated - self._calm), 1)


class Strain:
    def __init__(self) -> None:
        self._loop = _Delay(0.0005, 0.0015)
        self._queue = _Delay(0.03, 0.1)
        self._held_until = 0.0

    @property
    def level(self) -> float:
        if (level := max(self._loop.level, self._queue.level)) == 1:
            self._held_until = time.monotonic() + HOLD_SECONDS
        return 1 if time.monotonic() < self._held_until else level

    def time_the_loop(self) -> None:
        began = time.monotonic()
        asyncio.get_running_loop().call_soon(lambda: self._loop.add(time.monotonic() - began))

    def queued_for(self, seconds: float) -> None:
        self._queue.add(seconds)
