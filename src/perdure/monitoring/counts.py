"""Counts that can be added up across days, versions and flows, and the figures that follow from them."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping

from pydantic import BaseModel, Field

from perdure.core.usage import Usage
from perdure.telemetry.samples import Sample

BINS_TO_DOUBLE = 8
"""A time is known to within 4.5%."""
THRESHOLD_STEP = 5


class Figure(BaseModel):
    """Of runs, or of one node's steps. A rate or a time is null when nothing has been counted."""

    count: int
    completed: int
    failed: int
    cancelled: int
    success: float | None = Field(description="The share that completed, of those that completed or failed.")
    p50_seconds: float | None
    p95_seconds: float | None
    tool_calls: int
    tool_success: float | None
    model_calls: int
    input_tokens: int
    output_tokens: int
    cost: float = Field(description="In US dollars, without the `unpriced_calls`.")
    unpriced_calls: int


class Threshold(BaseModel):
    threshold: float
    hand_off: float = Field(description="The share that would leave by `otherwise` with this `min_confidence`.")


class Confidence(BaseModel):
    count: int
    hand_off: float = Field(description="The share that did leave by `otherwise`.")
    spread: list[int] = Field(description="Twenty bins, each 0.05 wide. The last includes 1.")
    thresholds: list[Threshold]


class Counts(defaultdict[str, float]):
    """The names are stored, so they never change. A histogram's bins are named `time:N`, `sure:N` and `none:N`."""

    def __init__(self) -> None:
        super().__init__(int)

    def add(self, other: Mapping[str, float], sign: int = 1) -> None:
        for name, amount in other.items():
            self[name] += sign * amount

    def kept(self) -> dict[str, float]:
        return {name: amount for name, amount in self.items() if amount}

    def end(self, status: str, seconds: float) -> None:
        self[status] += 1
        self[f"time:{round(math.log2(max(seconds * 1000, 1)) * BINS_TO_DOUBLE)}"] += 1

    def spend(self, usage: Usage) -> None:
        if usage.calls:
            self["calls"] += usage.calls
            self["input"] += usage.input_tokens
            self["output"] += usage.output_tokens
            self["cost"] += usage.known_cost
            self["unpriced"] += usage.unpriced

    def call_tool(self, worked: bool | None) -> None:
        if worked is not None:
            self["tool_worked" if worked else "tool_failed"] += 1

    def take(self, sample: Sample) -> None:
        self.spend(sample.usage)
        self.call_tool(sample.worked)
        if sample.status:
            self.end(sample.status, sample.seconds)
            self[f"type:{sample.type}"] += 1
        if sample.confidence is not None:
            # In floats, 0.29 * 100 is just under 29.
            self[f"{'none' if sample.unlabelled else 'sure'}:{math.floor(sample.confidence * 100 + 1e-9)}"] += 1
            self["handed_off"] += sample.handed_off

    def type(self) -> str:
        return max(self._named("type:"), key=lambda pair: pair[1], default=("", 0))[0]

    def figure(self) -> Figure:
        completed, failed, cancelled = (int(self[status]) for status in ("completed", "failed", "cancelled"))
        times, tools = self._bins("time:"), int(self["tool_worked"] + self["tool_failed"])
        return Figure(
            count=completed + failed + cancelled,
            completed=completed,
            failed=failed,
            cancelled=cancelled,
            success=completed / (completed + failed) if completed + failed else None,
            p50_seconds=_percentile(times, 0.5),
            p95_seconds=_percentile(times, 0.95),
            tool_calls=tools,
            tool_success=self["tool_worked"] / tools if tools else None,
            model_calls=int(self["calls"]),
            input_tokens=int(self["input"]),
            output_tokens=int(self["output"]),
            cost=round(self["cost"], 9),
            unpriced_calls=int(self["unpriced"]),
        )

    def confidence(self) -> Confidence | None:
        sure, unlabelled = self._bins("sure:"), self._bins("none:")
        spread = [0] * (100 // THRESHOLD_STEP)
        for percent, count in sure + unlabelled:
            spread[min(percent, 99) // THRESHOLD_STEP] += count
        if not (total := sum(spread)):
            return None
        thresholds = [
            Threshold(threshold=least / 100, hand_off=(total - sum(n for at, n in sure if at >= least)) / total)
            for least in range(0, 101, THRESHOLD_STEP)
        ]
        return Confidence(count=total, hand_off=self["handed_off"] / total, spread=spread, thresholds=thresholds)

    def _named(self, prefix: str) -> Iterator[tuple[str, float]]:
        return ((name.removeprefix(prefix), count) for name, count in self.items() if name.startswith(prefix) and count)

    def _bins(self, prefix: str) -> list[tuple[int, int]]:
        return sorted((int(at), int(count)) for at, count in self._named(prefix))


def _percentile(bins: list[tuple[int, int]], share: float) -> float | None:
    left = math.ceil(sum(count for _, count in bins) * share)
    for at, count in bins:
        if (left := left - count) <= 0:
            return round(math.pow(2, at / BINS_TO_DOUBLE) / 1000, 4)
    return None
