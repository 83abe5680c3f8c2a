"""Whether this worker, or Temporal, has more work than it can keep up with.

Calls then look slower than they are. Queuing them, at several times the cost, would only make things worse.
"""

import time

HALF_LIFE = 5.0
BUSY_SECONDS, LINGER = 0.004, 0.025
HOLD_SECONDS = 5.0
"""Full strain lasts at least this long, since the relief that it brings would end it at once."""


class _Delay:
    """A running mean, from 0 when `calm` to 1 when `saturated`. One stall barely moves it, and it fades by itself."""

    def __init__(self, calm: float, saturated: float) -> None:
        self._calm, self._saturated = calm, saturated
        self._mean = self._at = 0.0

    @property
    def seconds(self) -> float:
        return float(self._mean * 0.5 ** ((time.monotonic() - self._at) / HALF_LIFE))

    def add(self, seconds: float) -> None:
        mean = self.seconds
        self._mean, self._at = mean + (min(seconds, 3 * self._saturated) - mean) / 32, time.monotonic()

    @property
    def level(self) -> float:
        return min(max(self.seconds - self._calm, 0) / (self._saturated - self._calm), 1)


class Strain:
    def __init__(self) -> None:
        self._offers = _Delay(0.05, 0.15)
        self._queue = _Delay(0.03, 0.1)
        self._held_until = 0.0

    @property
    def level(self) -> float:
        if (level := max(self._offers.level, self._queue.level)) == 1:
            self._held_until = time.monotonic() + HOLD_SECONDS
        return 1 if time.monotonic() < self._held_until else level

    def linger(self, calls: int) -> float:
        """While calls wait their turn anyway, some of that wait is better spent gathering their statements."""
        return LINGER if calls > 1 and self._offers.seconds >= BUSY_SECONDS else 0

    def offered_for(self, seconds: float) -> None:
        self._offers.add(seconds)

    def queued_for(self, seconds: float) -> None:
        self._queue.add(seconds)
