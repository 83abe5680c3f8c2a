"""The agent's settings and its loop. Its keys are `3` for the model call of turn 3, and `3:0` for a tool call."""

from typing import Annotated, Any, Literal

from pydantic import Field

from perdure.core.check import Check, Place
from perdure.core.effects import Failure
from perdure.core.node import Names
from perdure.core.step import Step
from perdure.core.types import Schema
from perdure.core.values import NULL, Value, chain, fields, inline, size_of
from perdure.nodes.agent import catalog, words
from perdure.nodes.agent.conversation import Conversation
from perdure.nodes.agent.kinds import FLOW, PLAN, covers, kind_of
from perdure.nodes.agent.progress import Progress
from perdure.nodes.agent.turn import Turn, part
from perdure.nodes.asking import check_someone
from perdure.nodes.llm import Llm

CATALOG_BYTES = 16 * 1024
"""A list of tools up to this size is kept in the state, so that checking a reply's calls needs no lookup."""
_UNAIDED = "The small local model can't call tools, so it made this answer up. Give the agent a larger model."


class Agent(Llm):
    type: Literal["agent"] = "agent"  # type: ignore[assignment]
    tools: Names = Field([], max_length=500)
    auto_approve: Names = []
    approvers: Names = []
    confirm: Literal["writes", "plan", "steps"] = "writes"
    parallel_tools: bool = True
    max_turns: int = Field(10, ge=1, le=1_000_000)
    max_tool_calls: int | None = Field(None, ge=1)
    max_failures: int = Field(3, ge=0)
    max_repeats: int = Field(3, ge=1)
    max_result_chars: int = Field(20_000, ge=100)
    long_results: Literal["cut", "summarize"] = "cut"
    context: Annotated[int, Field(ge=1000)] | Literal["all"] = 200_000
    summary_model: str | None = None

    ACTIVITY = "calls"  # type: ignore[assignment]

    def exits(self) -> tuple[str, ...]:
        return ("exhausted",)

    def subflows(self) -> list[tuple[Place, str]]:
        return [(("tools", at), name.removeprefix(FLOW)) for at, name in enumerate(self.tools) if name.startswith(FLOW)]

    def unasked_writes(self) -> list[str | None]:
        return [] if self.confirm == "steps" else [name for one in self.auto_approve for name in self._meant_by(one)]

    def action(self) -> tuple[str, Any] | None:
        return ("agent", {"prompt": self.prompt, "auto_approve": self.auto_approve}) if self.auto_approve else None

    def check(self, check: Check) -> Schema:
        for at, name in enumerate(self.tools):
            kind_of(name).check(check, ("tools", at), name)
        for at, pattern in enumerate(self.auto_approve):
            if not (meant := self._meant_by(pattern)):
                check.problem(("auto_approve", at), "unknown_tool", f"'{pattern}' matches none of the agent's 'tools'.")
            for name in meant:
                if kind_of(name).listed:
                    check.tool(("auto_approve", at), name)
        check_someone(check, self, self.approvers)
        for at, name in enumerate(self.approvers):
            if "{{" in name or not name.strip():
                check.problem(("approvers", at), "bad_setting", "An agent's approvers are plain names or groups.")
        if self.cite is not None:
            fix = "Give it the tool knowledge:NAME, or answer in an llm node with 'cite'."
            check.problem(("cite",), "bad_setting", "An agent has no 'cite'.", fix)
        return super().check(check)

    def _meant_by(self, pattern: str) -> list[str]:
        """The entries of `tools` that a pattern covers; or the pattern itself, where it picks from within one."""
        within = [pattern] if any(covers(name, pattern) for name in self.tools) else []
        return [name for name in self.tools if covers(pattern, name)] or within

    # Before the first turn: the list of tools, and the part of the request that never changes.

    def start(self, step: Step) -> None:
        self._list(step, [name for name in self.tools if kind_of(name).listed], "tools")

    def _list(self, step: Step, patterns: list[str], key: str) -> None:
        if patterns:
            step.call("signatures", inline(patterns), key)
        else:
            self.resume(step, key, inline([]))

    def _own_tools(self, step: Step) -> list[dict[str, Any]]:
        names = dict.fromkeys([*self.tools, *[PLAN] * (self.confirm == "plan")])
        return [kind_of(name).describe(step, name) for name in names if not kind_of(name).listed]

    def _open(self, step: Step, reached: Value) -> None:
        listed, own = step.memo.pop("listed"), inline(self._own_tools(step))
        step.memo["tools"] = tools = catalog.build(listed=listed, own=own, reached=reached)
        system = words.system(own=self.system_text(step), confirms_plan=inline(self.confirm == "plan"))
        messages = self.messages(step, step.render(self.prompt), system=system)
        offered = {"tools": catalog.offered(tools=tools), "parallel_tools": inline(self.parallel_tools)}
        opening = chain(self.model_request(step, messages, self.answer_schema(), **offered))
        small = {"tools": tools} if size_of(listed) + size_of(own) <= CATALOG_BYTES else {}
        step.peek(fields(opening={"link": opening}, **small), "opened")

    # The loop.

    def resume(self, step: Step, key: str, value: Value) -> None:
        memo = step.memo
        match key.split(":"):
            case ["tools"]:
                memo["listed"] = value
                reached = [name for tool in self._own_tools(step) for name in tool.get("reaches", ())]
                self._list(step, list(dict.fromkeys(reached)), "reached")
            case ["reached"]:
                self._open(step, value)
            case ["opened"]:
                if "tools" in value["is"]:
                    memo["tools"] = inline(value["is"]["tools"])
                Conversation(self, step).begin(value["is"]["opening"])
                self._next_turn(step)
            case ["stored", name]:
                memo[name] = {**value["is"], "tail": []}
                self._next_turn(step)
            case [_, "summary"]:
                Conversation(self, step).summarized(value)
                self._next_turn(step)
            case [_]:
                memo["reply"] = value
                step.peek(catalog.read(reply=value, tools=memo["tools"]), f"{key}:read")
            case [_, "read"] if not value["is"]["calls"]:
                if value["is"]["unaided"]:
                    step.warn("no_tool_use", _UNAIDED)
                self._leave(step, part(memo["reply"], "value"), memo.get("closing"))
            case [_, "read"]:
                Turn(self, step).begin(value["is"]["calls"])
                self._go_on(step)
            case [_, index, *stage]:
                Turn(self, step).resume(index, "".join(stage), value)
                self._go_on(step)

    def recover(self, step: Step, key: str, error: Failure) -> None:
        match key.split(":"):
            case [_, index, *stage] if index.isdigit():
                Turn(self, step).recover(index, "".join(stage), error)
                self._go_on(step)
            case [_] if error.code == "empty_answer" and "closing" in step.memo:
                # Told to conclude, the model only asked for tools again.
                self._give_up(step, step.memo["closing"])
            case _ if error.code == "context_too_long":
                step.fail_with(error.code, f"{error.message} The agent's 'context' is {self.context}; lower it.")
            case _:
                step.fail(error)

    def overdue(self, step: Step) -> None:
        self._give_up(step, "its deadline has passed")

    def rejected_within(self, step: Step, key: str, by: str, comment: str) -> None:
        Turn(self, step).note_rejection(key.split(":")[1], by, comment)

    def _give_up(self, step: Step, why: str) -> None:
        self._leave(step, Conversation(self, step).findings() if self.answer_schema() is None else NULL, why)

    def _go_on(self, step: Step) -> None:
        if (ended := Turn(self, step).end()) is None:
            return
        progress = Progress(self, step.memo)
        note = progress.count(ended)
        if progress.hopeless:
            message = f"No tool call worked in {self.max_failures + 1} turns in a row. The last: {ended.problem}"
            step.fail_with("tools_failed", message)
            return
        Conversation(self, step).add(ended, note)
        self._next_turn(step)

    def _next_turn(self, step: Step) -> None:
        conversation = Conversation(self, step)
        if conversation.tidy():
            step.memo["turn"] = step.memo.get("turn", 0) + 1
            step.call("model", conversation.request(closing="closing" in step.memo), str(step.memo["turn"]))

    def _leave(self, step: Step, result: Value, early: str | None) -> None:
        if early is None:
            step.finish(result)
        else:
            step.warn("exhausted", f"The agent stopped with what it had, because {early}.")
            step.finish(result, "exhausted")
