"""Where two runs part, and where two versions of a flow differ."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any, Literal

from perdure.core.flow import Program
from perdure.core.requests import person
from perdure.releases.recorded import same
from perdure.releases.trace import Asked, Gap, Made, Trace

Kind = Literal["prompt", "arguments", "request", "result", "path", "write", "approvals", "outputs", "status", "setting"]
Verdict = Literal["same", "different", "unjudged"]

_CONSEQUENCES = ("path", "write", "approvals", "outputs", "status")


@dataclass(frozen=True)
class Difference:
    """`place` is a step, a call or a setting. `write`: one is new, changed or gone. `approvals`: a write has fewer."""

    kind: Kind
    place: str
    message: str
    before: Any = None
    after: Any = None


@dataclass(frozen=True)
class Comparison:
    """`gaps` are the places past which the second run could not be followed, though the first one could."""

    run: str
    before: Trace
    after: Trace
    differences: list[Difference]
    gaps: list[Gap]

    @property
    def verdict(self) -> Verdict:
        """A changed question with no answer is `unjudged`, unless something is already known to come out otherwise."""
        if self.gaps and not self.of_kind(*_CONSEQUENCES):
            return "unjudged"
        return "different" if self.differences else "same"

    @property
    def newly_fails(self) -> bool:
        return self.after.status == "failed" and self.before.status != "failed"

    def of_kind(self, *kinds: str) -> list[Difference]:
        return [difference for difference in self.differences if difference.kind in kinds]

    def as_json(self) -> dict[str, Any]:
        return {
            "run": self.run,
            "verdict": self.verdict,
            "differences": [asdict(difference) for difference in self.differences],
            "unjudged": [asdict(gap) for gap in self.gaps],
        }


async def compare(run: str, before: Trace, after: Trace) -> Comparison:
    """What one side never got to is no difference: it is only unknown."""
    found = [*_calls(before, after), *_requests(before, after), *_path(before, after)]
    for step, old in before.steps.items():
        new = after.steps.get(step)
        if new is not None and old.status == new.status == "finished" and old.result != new.result:
            results = await before.data(old.result), await after.data(new.result)
            found.append(Difference("result", step, "Its result differs.", *results))
    if before.status != after.status and after.status != "waiting":
        cause = f" {after.error.node or 'inputs'}: {after.error.message}" if after.error else ""
        message = f"The run is {after.status}, and was {before.status}.{cause}"
        found.append(Difference("status", "run", message, before.status, after.status))
    elif before.status == after.status == "completed" and not same(before.outputs, after.outputs):
        found.append(Difference("outputs", "outputs", "The outputs differ.", before.outputs, after.outputs))
    changed = {difference.place for difference in found}
    still_open = {gap.id for gap in before.gaps} - changed
    order = {step: index for index, step in enumerate(after.steps)}
    found.sort(key=lambda difference: order.get(difference.place.partition(":")[0], len(order)))
    return Comparison(run, before, after, found, [gap for gap in after.gaps if gap.id not in still_open])


def _calls(before: Trace, after: Trace) -> Iterator[Difference]:
    gone = [old for old in before.last_calls.values() if old.write and old.id not in after.last_calls]
    for new in after.last_calls.values():
        old = before.last_calls.get(new.id)
        # A write whose node was only renamed is the same write.
        if old is None and new.write and (old := next((one for one in gone if same(one.request, new.request)), None)):
            gone.remove(old)
        if old is None:
            if new.write:
                message = f"It calls {new.name}, which it did not before."
                yield Difference("write", new.id, message, None, new.request)
                if not new.approvals and (passed := _passed_over(before, after)):
                    yield Difference("approvals", new.id, f"It reaches {new.name} without {passed[0]}.", passed, [])
            continue
        write = old.write or new.write
        if old.kind != new.kind or not same(old.request, new.request):
            yield _changed_call(old, new, write)
        if write and len(new.approvals) < len(old.approvals):
            lost = ", ".join(name for name in old.approvals if name not in new.approvals)
            yield Difference(
                "approvals", new.id, f"It reaches {new.name} without {lost}.", old.approvals, new.approvals
            )
    for old in gone:
        passage = after.steps.get(old.step or "")
        if old.outcome.value is not None and (not after.gaps or (passage is not None and passage.is_settled)):
            yield Difference("write", old.id, f"It no longer calls {old.name}.", old.request, None)


def _passed_over(before: Trace, after: Trace) -> list[str]:
    """Approvals that held the first run back, and that the second has not been given."""
    given = {asked.name for asked in after.requests.values() if asked.outcome == "approved"}
    held = (asked for asked in before.requests.values() if asked.outcome != "approved")
    return [asked.name for asked in held if asked.request.kind == "approval" and asked.name not in given]


def _changed_call(old: Made, new: Made, write: bool) -> Difference:
    if write:
        return Difference("write", new.id, f"It writes something else with {new.name}.", old.request, new.request)
    if new.kind == "model":
        return Difference("prompt", new.id, "It asks the model something else.", old.request, new.request)
    return Difference("arguments", new.id, f"It calls {new.name} differently.", old.request, new.request)


def _requests(before: Trace, after: Trace) -> Iterator[Difference]:
    earlier = {asked.name: asked for asked in before.requests.values()}
    for new in after.requests.values():
        if (old := earlier.get(new.name)) is None:
            continue
        if same(old.shown, new.shown):
            if old.outcome in (None, "approved") and not same(old.effects, new.effects):
                message = "Other calls stand behind it than people were shown."
                yield Difference("request", new.request.id, message, _behind(old), _behind(new))
            continue
        yield Difference("request", new.request.id, "It shows people something else.", old.shown, new.shown)
        if new.request.kind == "approval" and _is_weaker(old, new):
            message = "It needs fewer people, or lets others decide."
            yield Difference("approvals", new.request.id, message, _rules(old), _rules(new))


def _behind(asked: Asked) -> dict[str, Any]:
    """As the flow file has them."""
    return {
        f"{effect['node']} ({effect['does']})": {
            name: value.get("render", value.get("is")) for name, value in effect["args"].items()
        }
        for effect in asked.effects
    }


def _rules(asked: Asked) -> dict[str, Any]:
    return asked.request.model_dump(include={"approvers", "quorum", "barred"})


def _is_weaker(old: Asked, new: Asked) -> bool:
    was, now = (set(map(person, asked.request.approvers)) for asked in (old, new))
    widened = bool(was) and (not now or not now <= was)
    return widened or new.request.quorum < old.request.quorum or bool(old.request.barred and not new.request.barred)


def _path(before: Trace, after: Trace) -> Iterator[Difference]:
    for step in after.steps | before.steps:
        old, new = before.steps.get(step), after.steps.get(step)
        if old is not None and new is not None:
            ran_instead = "skipped" in (old.status, new.status) and old.status != new.status
            if ran_instead or (old.is_settled and new.is_settled and str(old) != str(new)):
                yield Difference("path", step, f"It is {_told(new)}, and was {_told(old)}.", str(old), str(new))
        elif new is not None and new.status != "skipped" and not before.gaps:
            yield Difference("path", step, "It runs, and did not before.", None, str(new))
        elif old is not None and old.status != "skipped" and not after.gaps:
            yield Difference("path", step, "It no longer runs.", str(old), None)


def _told(passage: object) -> str:
    return "begun" if str(passage) == "open" else str(passage)


def compare_versions(before: Program, after: Program) -> list[Difference]:
    """Each setting that differs, by its path in the flow file. Sub-flows go by their names."""

    def written(program: Program) -> dict[str, Any]:
        flows = program.model_dump(mode="json", exclude_unset=True)["flows"]
        root: dict[str, Any] = flows.pop(program.root)
        return root | {f"flow {key}": flow for key, flow in flows.items()}

    return list(_settings(written(before), written(after), ""))


def _settings(old: dict[str, Any], new: dict[str, Any], prefix: str) -> Iterator[Difference]:
    for key in old | new:
        was, now = old.get(key), new.get(key)
        if isinstance(was, dict) and isinstance(now, dict):
            yield from _settings(was, now, f"{prefix}{key}.")
            # The first of a branch's cases that holds is the one taken.
            if key == "cases" and was.keys() == now.keys() and list(was) != list(now):
                yield Difference("setting", prefix + key, "Reordered.", list(was), list(now))
        elif (key in old) != (key in new) or not same(was, now):
            message = "Added." if key not in old else "Removed." if key not in new else "Changed."
            yield Difference("setting", prefix + key, message, was, now)
