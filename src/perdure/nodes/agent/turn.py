"""The tool calls of one turn: all checked, then each approved where it must be, and run side by side."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from perdure.core.effects import Failure
from perdure.core.requests import Request
from perdure.core.step import Step
from perdure.core.values import Value, evaluate, fields, fingerprint, inline, part_of, size_of
from perdure.nodes.agent import catalog, words
from perdure.nodes.agent.kinds import ASK, PLAN, covers, kind_of

if TYPE_CHECKING:
    from perdure.nodes.agent.node import Agent

MAX_REJECTIONS = 5


def part(value: Value, *path: str | int) -> Value:
    """A part of a settled value: at once if it is inline, so that the rest is not carried along."""
    picked = part_of(value, *path)
    return inline(evaluate(picked)) if "is" in value else picked


@dataclass(frozen=True)
class Ended:
    """`marks` pairs each call that was begun with its result. `problem` is set when no call worked."""

    message: Value
    results: dict[str, Value]
    marks: list[tuple[str, str]]
    problem: str | None
    size: int


class Turn:
    """Keeps `calls` in the step's memo while the turn lasts. A call is over when it has a `result`."""

    def __init__(self, agent: Agent, step: Step) -> None:
        self._agent, self._step, self._memo = agent, step, step.memo

    def begin(self, read: list[dict[str, Any]]) -> None:
        agent, memo = self._agent, self._memo
        calls = memo["calls"] = {str(index): dict(call) for index, call in enumerate(read)}
        if any("problem" in call for call in calls.values()):
            # Calls of one turn may count on each other, so none runs without the rest.
            for call in calls.values():
                call["result"] = inline({"said": f"Not run. {call.get('problem', words.OTHER_CALL_WRONG)}"})
            return
        plans = {call["plan"] for call in calls.values() if "plan" in call}
        unconfirmed = agent.confirm == "plan" and ("agreed" not in memo or bool(plans - {memo["agreed"]}))
        room = len(calls) if agent.max_tool_calls is None else agent.max_tool_calls - memo.get("made", 0)
        for index, call in calls.items():
            if unconfirmed and call["name"] != PLAN:
                call.update(result=inline({"said": f"Not run. {words.PLAN_FIRST}"}), problem=words.PLAN_FIRST)
            elif (room := room - 1) < 0:
                call["result"] = inline({"said": "Not run. You have no tool calls left."})
            elif self._needs_approval(call):
                call["begun"] = True
                self._step.evaluate(self._args(index), f"{self._key(index)}:shown")
            else:
                call["begun"] = True
                self._run(index, approved=False)

    def resume(self, index: str, stage: str, value: Value) -> None:
        call, key = self._memo["calls"][index], self._key(index)
        if stage == "shown":
            action = "follow this plan" if "plan" in call else f"call {call['name']}"
            title = f"Let the agent '{self._step.name}' {action}?"
            request = Request.of("approval", title, data=value, approvers=self._agent.approvers)
            self._step.ask(request, f"{key}:approval")
        elif stage == "approval" and value["is"]["decision"] == "approved":
            call["comment"] = value["is"]["comment"]
            if "plan" in call:
                self._memo["agreed"] = call["plan"]
            self._run(index, approved=True)
        elif stage == "approval":
            call["result"] = inline({"said": words.rejection(value["is"]["by"], value["is"]["comment"])})
        elif stage == "summary":
            call["result"] = fields(summary=value)
        else:
            self._returned(index, kind_of(call["name"]).resume(self._step, key, call["name"], stage, value))

    def recover(self, index: str, stage: str, error: Failure) -> None:
        call = self._memo["calls"][index]
        if stage == "summary":
            self._step.warn(error.code, f"A long result was cut, since it could not be summarised. {error.message}")
            call["result"] = call.pop("whole")
        else:
            call.update(result=inline({"failure": error.message}), problem=error.message)

    def note_rejection(self, index: str, by: str, comment: str) -> None:
        """A flow that skips what was rejected still gives outputs, and those would pass for success."""
        call = self._memo["calls"][index]
        # Sorted, since the order of the decisions must not change the next request.
        call["rejections"] = sorted({*call.get("rejections", ()), words.rejection_within(by, comment)})[:MAX_REJECTIONS]

    def end(self) -> Ended | None:
        """None while a call is under way."""
        if not all("result" in call for call in self._memo["calls"].values()):
            return None
        calls, reply = self._memo.pop("calls"), self._memo.pop("reply")
        problems = [call["problem"] for call in calls.values() if "problem" in call]
        worked = any("begun" in call and "problem" not in call for call in calls.values())
        begun = [call for call in calls.values() if "begun" in call]
        results = {index: _with_remarks(call) for index, call in calls.items()}
        size = size_of(reply) + sum(self._size(call["result"]) for call in calls.values())
        marks = [(call["mark"], fingerprint(call.get("whole", call["result"]))) for call in begun]
        return Ended(part(reply, "message"), results, marks, problems[-1] if problems and not worked else None, size)

    def _needs_approval(self, call: dict[str, Any]) -> bool:
        agent, name = self._agent, call["name"]
        if name == PLAN:
            return agent.confirm == "plan" and call["plan"] != self._memo.get("agreed")
        if agent.confirm == "steps":
            return bool(name != ASK)
        if any(covers(pattern, name) for pattern in agent.auto_approve):
            return "approval" in call and not self._step.running.approved
        return "writes" in call or "approval" in call

    def _run(self, index: str, *, approved: bool) -> None:
        name = self._memo["calls"][index]["name"]
        result = kind_of(name).begin(self._step, self._key(index), name, self._args(index), approved=approved)
        self._returned(index, result)

    def _returned(self, index: str, result: Value | None) -> None:
        if result is None:
            return
        agent, call = self._agent, self._memo["calls"][index]
        data = result.get("fields", {}).get("data")
        if data is None or agent.long_results == "cut" or size_of(data) <= agent.max_result_chars:
            call["result"] = result
            return
        call["whole"] = result
        asked = {"opening": self._memo["opening"], "call": self._call(index)}
        limits = {"chars": inline(agent.max_result_chars), "model": inline(agent.summary_model)}
        request = words.shortening(**asked, **limits, data=data)
        self._step.call("model", request, f"{self._key(index)}:summary", keep_failure=True)

    def _size(self, result: Value) -> int:
        parts = result["fields"].values() if "fields" in result else [result]
        return min(sum(map(size_of, parts)), self._agent.max_result_chars)

    def _key(self, index: str) -> str:
        return f"{self._memo['turn']}:{index}"

    def _args(self, index: str) -> Value:
        return catalog.arguments(written=self._call(index, "arguments"))

    def _call(self, index: str, *path: str) -> Value:
        return part(self._memo["reply"], "message", "tool_calls", int(index), "function", *path)


def _with_remarks(call: dict[str, Any]) -> Value:
    result: Value = call["result"]
    if not (remarks := {name: call[name] for name in ("comment", "rejections") if call.get(name)}):
        return result
    if "fields" in result:
        return fields(**result["fields"], **{name: inline(remark) for name, remark in remarks.items()})
    return inline(result["is"] | remarks)
