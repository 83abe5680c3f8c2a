"""The world as a recording knew it: for the version that made it, and for another."""

import json
import math
from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from perdure.core.effects import Doubt, Outcome
from perdure.core.machine import Machine
from perdure.core.resolve import Resolver
from perdure.core.run import Event
from perdure.core.state import Task
from perdure.core.usage import Usage
from perdure.core.values import inline
from perdure.releases.offline import SETTLED, Fact, Unanswered, World
from perdure.releases.recording import Recording
from perdure.releases.trace import Answer, Asked, Made, Said, Trace

_INSTANT = 1e-6
_STEP_ENDS = ("step_finished", "step_failed", "step_stopped")


def same(one: Any, other: Any) -> bool:
    """Whether two pieces of JSON are equal. The order of keys does not count, and `true` is not `1`."""
    return bool(one == other) and json.dumps(one, sort_keys=True) == json.dumps(other, sort_keys=True)


class Recorded(World):
    """Answers from the journal and the log, each thing at the time when it really came."""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        events = recording.latest_try
        self._times = sorted(event["at"] for event in events) or [recording.origin.started_at]
        self.quiet_until = self._times[-1]
        self.horizon = math.inf if recording.is_whole else self._times[-1]
        self._of_step: dict[str, list[Event]] = defaultdict(list)
        self._of_request: dict[str, list[Event]] = defaultdict(list)
        self._returned: dict[str, Event] = {}
        self._setbacks: dict[str, deque[tuple[Event, Outcome]]] = defaultdict(deque)
        self._learnt = {event["key"]: event["data"] for event in events if event["kind"] == "remember"}
        for event in events:
            self._index(event)

    def _index(self, event: Event) -> None:
        kind = event["kind"]
        if kind == "call":
            self._returned[event["call"]] = event
            if "error" in event:
                self._setbacks[event["call"]].append((event, Outcome.model_validate(event)))
        elif "step" in event and kind != "step_started":
            self._of_step[event["step"]].append(event)
        if "request" in event and "refused" not in event:
            self._of_request[event["request"]].append(event)
        if kind == "request_opened" and (state := event["state"])["kind"] in ("write", "undo"):
            setbacks = self._setbacks[event["request"].rpartition(":")[0]]
            # A failed undo asks by itself.
            if not (setbacks and setbacks[-1][0]["kind"] == "call" and state["kind"] == "undo"):
                message = state["title"].rpartition(" Say 'done'")[0]
                doubt = Doubt(message=message, request=state.get("data"), returns=state.get("accepts", {}))
                setbacks.append((event, Outcome(doubt=doubt)))
            else:
                setbacks[-1] = event, setbacks[-1][1]

    def clock(self, at: float) -> float:
        index = bisect_left(self._times, at)
        return self._times[index] if index < len(self._times) else at

    def facts(self) -> Iterator[Fact]:
        events = self._recording.latest_try
        listening: dict[str, Event] = {}
        for event in events:
            kind = event["kind"]
            if kind == "listening":
                listening[event["step"]] = event
            elif kind in _STEP_ENDS:
                listening.pop(event["step"], None)
            elif kind == "event" and "refused" not in event:
                # After an outage it is logged late, though it came in time for whatever was still listening.
                ends = [
                    one["until"] - _INSTANT
                    for one in listening.values()
                    if one["event"] == event["name"] and "until" in one
                ]
                at = min(event["at"], max(ends, default=math.inf))
                yield Fact(at, event["seq"], partial(_receive, event, at))
            elif kind in ("paused", "resumed"):
                yield Fact(event["at"], event["seq"], partial(Machine.pause, paused=kind == "paused"))
            elif kind == "cancel_requested":
                yield Fact(event["at"], event["seq"], Machine.cancel)

    async def call(self, made: Made, resolver: Resolver) -> Answer:
        origin, result = self._recording.origin, self._recording.results.get(made.key)
        made.write = result is not None and result.write
        # A node's only call is over when the step next shows in the log.
        shown = self._of_step[made.id][:1]
        if setbacks := self._setbacks.get(made.id):
            event, outcome = setbacks.popleft()
            made.write |= outcome.doubt is not None
            return _answer(outcome, [event] if outcome.doubt else [event, *shown])
        if result is None:
            raise Unanswered("the recording holds no reply to it")
        reused = (result.run, result.attempt) != (origin.id, origin.attempt)
        facts = {
            "generation": result.generation,
            "reused": reused or result.outcome.reused,
            "usage": Usage() if reused else result.outcome.usage,
            "wrote": made.key if result.write and result.run == origin.id else None,
        }
        if made.call.settle is not None or made.call.again is not None:
            shown = self._of_step[made.id][-1:]
        shown += [self._returned[made.id]] if made.id in self._returned else []
        if not shown and not self._recording.is_whole:
            # A fork may have gone further than this run has.
            raise Unanswered("it had not returned")
        return _answer(result.outcome.model_copy(update=facts), shown or self._recording.latest_try[-1:])

    def decide(self, asked: Asked) -> str | None:
        events = self._of_request.get(asked.request.id)
        if not events:
            return "the recording holds no such request"
        asked.silent_until = self._times[-1]
        for event in events:
            if event["kind"] == "decision":
                body: Event = {key: event[key] for key in ("id", "decision", "by", "comment", "data") if key in event}
                asked.said.append(Said(body, event.get("received_at") or event["at"], event["seq"]))
            elif event["kind"] == "request_closed":
                asked.silent_until = event["at"]
                if event["outcome"] == SETTLED:
                    asked.said.append(Said({"decision": SETTLED}, event["at"], event["seq"]))
        return None

    def recall(self, key: str, task: Task) -> Outcome:
        """The lineage also remembers what this try went on to learn, and what later forks learnt."""
        events = self._of_step.get(task.step or "", [])
        if task.then == "step.recalled":
            recalled = any(event["kind"] == "step_failed" and event.get("reused") for event in events)
        elif task.then == "request.recalled":
            carried = (event for event in events if event["kind"] == "request_carried")
            verdict = next((event["verdict"] for event in carried if event["request"] == task.note["name"]), None)
            # It was carried, so the calls behind it were those that had been shown.
            marks = task.note["context"].get("marks", {})
            return Outcome(value=verdict and inline({**verdict, "marks": marks}))
        else:
            recalled = key not in self._learnt and not any(event["kind"] == "listening" for event in events)
        data = self._learnt.get(key, self._recording.memories.get(key)) if recalled else None
        return Outcome(value=None if data is None else inline(data))


def _answer(outcome: Outcome, events: list[Event]) -> Answer:
    return Answer(outcome, *max((event["at"], event["seq"]) for event in events))


def _receive(event: Event, at: float, machine: Machine) -> None:
    machine.receive({"name": event["name"], "id": event.get("id")}, at, event["data"])


class Unchanged(World):
    """Answers another version with what the recorded one was told, but only to the very same question.

    `otherwise` is asked about every other call.
    """

    def __init__(self, recorded: Recorded, before: Trace, otherwise: World) -> None:
        self._recorded = recorded
        self._before = before
        self._otherwise = otherwise
        self.horizon, self.quiet_until = recorded.horizon, recorded.quiet_until
        self._calls: dict[str, deque[Made]] = defaultdict(deque)
        self._requests = {asked.name: asked for asked in before.requests.values()}
        self._by_request: dict[str, Made] | None = None
        for made in before.calls:
            self._calls[made.id].append(made)

    def facts(self) -> Iterable[Fact]:
        return self._recorded.facts()

    def clock(self, at: float) -> float:
        return self._recorded.clock(at)

    def recall(self, key: str, task: Task) -> Outcome:
        # A carried verdict is among the requests, where it is held to what it showed.
        return Outcome() if task.then == "request.recalled" else self._before.recalled.get(key) or Outcome()

    async def call(self, made: Made, resolver: Resolver) -> Answer:
        known = self._calls.get(made.id)
        old = known.popleft() if known else self._renamed(made)
        if old is not None and old.kind == made.kind and same(old.request, made.request):
            made.write = old.write
            if old.answer is None:
                raise Unanswered("it had not returned")
            return old.answer
        try:
            return await self._otherwise.call(made, resolver)
        except Unanswered:
            what = "prompt" if made.kind == "model" else "request"
            cause = f"its {what} changed" if old else "it is a new call"
            raise Unanswered(f"{cause}, so there is no recorded reply") from None

    def _renamed(self, made: Made) -> Made | None:
        if self._by_request is None:
            self._by_request = {_question(old): old for old in self._before.calls if old.outcome.value is not None}
        return self._by_request.get(_question(made))

    def decide(self, asked: Asked) -> str | None:
        old = self._requests.get(asked.name)
        if old is None:
            return "nobody was asked this"
        if not same(old.shown, asked.shown):
            return "it shows something else than what was decided on"
        asked.said, asked.silent_until = old.said, old.silent_until
        return None


def _question(made: Made) -> str:
    return json.dumps([made.kind, made.request], sort_keys=True)
