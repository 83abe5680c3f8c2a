"""`map`: run a body for each item of a list, a bounded number at a time."""

from typing import Any, Literal

from pydantic import Field

from perdure.core.check import Check
from perdure.core.effects import Failure
from perdure.core.plain import encode
from perdure.core.step import Step
from perdure.core.types import ANY, INTEGER, Schema, array_of, optional
from perdure.core.values import NULL, Value, chain, computed, fields, inline, item_of, length_of
from perdure.nodes.repeating import Repeating

MAX_ITEMS = 1_000_000
TAIL_BYTES = 16 * 1024


@computed("map.results")
def _results(entries: list[dict[str, Any]]) -> list[Any]:
    return [entry["result"] for entry in sorted(entries, key=lambda entry: entry["index"])]


@computed("map.failures")
def _failures(entries: list[dict[str, Any]]) -> list[Any]:
    failed = sorted((entry for entry in entries if "error" in entry), key=lambda entry: entry["index"])
    return [{"index": entry["index"], **entry["error"]} for entry in failed]


class Map(Repeating):
    type: Literal["map"] = "map"
    over: str | list[Any]
    concurrency: int = Field(10, ge=1, le=1000)
    on_error: Literal["fail", "skip"] = "fail"

    TEMPLATES = ("over",)
    BODY_NAMES = ("item", "index")

    def reports_errors(self) -> bool:
        return self.on_error == "skip"

    def check(self, check: Check) -> Schema:
        item = check.expect(("over",), self.over, array_of(ANY)).get("items", ANY)
        result = check.body({"item": item if isinstance(item, dict) else ANY, "index": INTEGER})["result"]
        return array_of(optional(result) if self.on_error == "skip" else result)

    def start(self, step: Step) -> None:
        step.evaluate(step.render(self.over), "over")

    def resume(self, step: Step, key: str, value: Value) -> None:
        memo = step.memo
        if key == "over":
            count = length_of(value)
            if count is None:
                return step.fail_with("wrong_type", f"'over' must give a list, and {self.over} gave something else.")
            if count > MAX_ITEMS:
                return step.fail_with("too_large", f"'over' has {count:,} items; the limit is {MAX_ITEMS:,}.")
            memo.update(items=value, count=count, begun=0, ended=0, failed=0, entries=chain(), bytes=0, storing=0)
        elif key == "stored":
            memo["entries"] = {**value["is"], "tail": memo["entries"]["tail"][memo["storing"] :]}
            memo["storing"] = 0
        elif key.isdigit():
            return step.evaluate(value["fields"]["result"], f"={key}")
        else:
            self._record(step, key, result=value)
        return self._go_on(step)

    def recover(self, step: Step, key: str, error: Failure) -> None:
        if self.on_error == "fail" or key in ("over", "stored"):
            step.fail(error)
            return
        step.memo["failed"] += 1
        step.memo.setdefault("first_error", error.as_json())
        self._record(step, key, result=NULL, error=error.as_value())
        self._go_on(step)

    def _record(self, step: Step, key: str, **parts: Value) -> None:
        entry = fields(index=inline(int(key.lstrip("="))), **parts)
        step.memo["entries"]["tail"].append(entry)
        step.memo["bytes"] += len(encode(entry))
        step.memo["ended"] += 1

    def _go_on(self, step: Step) -> None:
        memo = step.memo
        if memo["ended"] == memo["count"]:
            self._end(step)
            return
        if memo["bytes"] > TAIL_BYTES:
            if memo["storing"]:
                # New items wait for storage to catch up, which keeps the state small.
                return
            memo["storing"], memo["bytes"] = len(memo["entries"]["tail"]), 0
            step.store(memo["entries"], "stored")
        while memo["begun"] < min(memo["count"], memo["ended"] + self.concurrency):
            index = memo["begun"]
            memo["begun"] += 1
            step.spawn(str(index), {"item": item_of(memo["items"], index), "index": inline(index)})

    def _end(self, step: Step) -> None:
        memo = step.memo
        report = Failure(code="", message="", node=step.id)
        if memo["failed"]:
            first = Failure.model_validate(memo["first_error"])
            message = f"{memo['failed']} of {memo['count']} items failed. {first.node or step.id}: {first.message}"
            report = Failure(code="items_failed", message=message, node=step.id)
        items = _failures(entries=memo["entries"]) if memo["failed"] else inline([])
        if memo["failed"] and memo["failed"] == memo["count"]:
            step.fail(report, items=items)
            return
        if memo["failed"]:
            step.warn(report.code, report.message, repairable=True)
        errors = report.as_value(items=items) if self.reports_errors() else None
        step.finish(_results(entries=memo["entries"]), error=errors)
