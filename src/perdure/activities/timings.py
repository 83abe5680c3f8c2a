"""How long this worker's reads have lately taken."""

import re

from cachetools import LRUCache

from perdure.core.effects import Call

_ITERATION = re.compile(r"(?<=[.:])\d+")


class Timings:
    """By step, whatever its round or item; and, for a step that is new, by model or tool."""

    def __init__(self) -> None:
        self._seconds = LRUCache[str, float](10_000)

    def expected(self, call: Call) -> float | None:
        step, target = _names(call)
        return self._seconds.get(step, self._seconds.get(target))

    def record(self, call: Call, seconds: float) -> None:
        for name in _names(call):
            self._seconds[name] = (self._seconds.get(name, seconds) * 3 + seconds) / 4


def _names(call: Call) -> tuple[str, str]:
    target = call.target()
    return f"{target} {_ITERATION.sub('', call.id)}", target
