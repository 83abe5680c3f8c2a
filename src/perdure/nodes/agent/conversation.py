"""What the model is shown: the opening, a summary of early turns, and the later turns whole.

Turns are kept in two chains, `older` and `recent`. When together they pass the agent's `context`, `older` goes into
the summary. An entry is a whole turn, so a call is never parted from its result, and the state holds only hashes.
"""

from typing import TYPE_CHECKING, Any

from perdure.core.plain import encode
from perdure.core.step import Step
from perdure.core.values import NULL, Value, chain, computed, fields, inline
from perdure.nodes.agent import words
from perdure.nodes.agent.turn import Ended

if TYPE_CHECKING:
    from perdure.nodes.agent.node import Agent

TAIL_BYTES = 1200
"""A chain's tail travels with every model call, while storing it costs a lookup."""

Json = dict[str, Any]


@computed("agent.request")
def _request(
    opening: list[Json],
    recent: list[list[Json]],
    older: list[list[Json]] | None = None,
    recaps: list[Json] | None = None,
    closing: bool = False,
) -> Json:
    messages = list(opening[0]["messages"])
    if recaps:
        # Many chat templates refuse two user messages in a row.
        messages[-1] = {**messages[-1], "content": f"{messages[-1]['content']}\n\n{words.recap(**recaps[0])}"}
    messages += [message for turn in (*(older or ()), *recent) for message in turn]
    return {**opening[0], "messages": messages} | ({"tool_choice": "none"} if closing else {})


@computed("agent.findings")
def _findings(recaps: list[Json], older: list[list[Json]], recent: list[list[Json]]) -> str:
    turns = [*older, *recent]
    written = [*(recap["summary"] for recap in recaps), *(turn[0].get("content") for turn in turns)]
    latest = [message["content"] for turn in turns[-1:] for message in turn[1:]]
    return "\n\n".join(filter(None, [*written, *latest]))


class Conversation:
    def __init__(self, agent: Agent, step: Step) -> None:
        self._agent, self._step, self._memo = agent, step, step.memo

    def begin(self, opening: Value) -> None:
        self._memo.update(opening=opening, recaps=chain(), older=chain(), recent=chain(), older_size=0, recent_size=0)

    def add(self, turn: Ended, note: str) -> None:
        given = {"message": turn.message, "results": fields(**turn.results)} | ({"note": inline(note)} if note else {})
        self._memo["recent"]["tail"].append(words.turn(**given, chars=inline(self._agent.max_result_chars)))
        self._memo["recent_size"] += turn.size

    def tidy(self) -> bool:
        """Whether it is ready for the model. If not, the step hears of `stored` or of a summary, and asks again."""
        memo, limit = self._memo, self._agent.context
        if isinstance(limit, int) and memo["older_size"] and memo["older_size"] + memo["recent_size"] > limit:
            earlier = {"opening": memo["opening"], "recaps": memo["recaps"], "turns": memo["older"]}
            request = words.summarizing(**earlier, chars=inline(limit // 10), model=inline(self._agent.summary_model))
            self._step.call("model", request, f"{memo['turn']}:summary")
            return False
        if memo["recaps"]["tail"]:
            self._step.store(memo["recaps"], "stored:recaps")
            return False
        aged = isinstance(limit, int) and not memo["older_size"] and memo["recent_size"] > limit / 2
        if (tail := memo["recent"]["tail"]) and (aged or len(encode(tail)) > TAIL_BYTES):
            self._step.store(memo["recent"], "stored:recent")
            return False
        if aged:
            memo.update(older=memo["recent"], older_size=memo["recent_size"], recent=chain(), recent_size=0)
        return True

    def summarized(self, summary: Value) -> None:
        # A chain of one, so that even a short summary travels as a hash. The plan's turn may have been summarised.
        recap = fields(summary=summary, plan=self._memo.get("plan", NULL))
        self._memo.update(recaps=chain(recap), older=chain(), older_size=0)

    def request(self, *, closing: bool) -> Value:
        memo = self._memo
        parts = {"opening": memo["opening"], "recent": {**memo["recent"], "tail": list(memo["recent"]["tail"])}}
        if memo["older_size"]:
            parts["older"] = memo["older"]
        if memo["recaps"]["chain"]:
            parts["recaps"] = memo["recaps"]
        return _request(**parts, **({"closing": inline(True)} if closing else {}))

    def findings(self) -> Value:
        """What it has when there is no time for an answer: the summary, the model's remarks and the last results."""
        memo = self._memo
        if "opening" not in memo:
            return inline("")
        return _findings(recaps=memo["recaps"], older=memo["older"], recent=memo["recent"])
