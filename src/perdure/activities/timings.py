"""How long this worker's reads have lately taken."""

import re
from dataclasses import dataclass
from functools import lru_cache

from perdure.core.effects import Call

_ITERATION = re.compile(r"(?<=[.:])\d+")


@dataclass(slots=True)
class _Mean:
    seconds: float | None = None


class Timings:
    """By step, whatever its round or item; and, for a step that is new, by model or tool."""

    def __init__(self) -> None:
        self._mean = lru_cache(10_000)(lambda *name: _Mean())

    def expected(self, call: Call) -> float | None:
        step, target = self._means(call)
        return target.seconds if step.seconds is None else step.seconds

    def record(self, call: Call, seconds: float) -> None:
        for mean in self._means(call):
            mean.seconds = seconds if mean.seconds is None else (mean.seconds * 3 + seconds) / 4

    def _means(self, call: Call) -> tuple[_Mean, _Mean]:
        target = call.target()
        return self._mean(target, _ITERATION.sub("", call.id)), self._mean(target)
