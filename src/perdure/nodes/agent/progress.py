"""Whether an agent is getting anywhere, and how much room it has left."""

from typing import TYPE_CHECKING, Any

from perdure.nodes.agent.turn import Ended

if TYPE_CHECKING:
    from perdure.nodes.agent.node import Agent

REMEMBERED_CALLS = 50
WARNED_TURNS = 3


class Progress:
    """Keeps its counts in the step's memo. `closing` is set there, with the reason, once the tools are closed."""

    def __init__(self, agent: Agent, memo: dict[str, Any]) -> None:
        self._agent, self._memo = agent, memo

    @property
    def hopeless(self) -> bool:
        return bool(self._memo["failures"] > self._agent.max_failures)

    def count(self, turn: Ended) -> str:
        """Take in a turn, and give what the model should be told of its progress."""
        agent, memo = self._agent, self._memo
        memo["made"] = memo.get("made", 0) + len(turn.marks)
        memo["failures"] = memo.get("failures", 0) + 1 if turn.problem else 0
        # A call whose result changes is progress, as in polling. Looking further back than one turn finds cycles.
        marks, seen = [call[:12] + result[:12] for call, result in turn.marks], memo.get("seen", [])
        repeated = bool(marks) and not turn.problem and all(mark in seen for mark in marks)
        memo["repeats"] = memo.get("repeats", 0) + 1 if repeated else 0
        memo["seen"] = [*seen, *marks][-max(REMEMBERED_CALLS, len(marks)) :]

        turns_left = agent.max_turns - memo["turn"]
        if memo["repeats"] >= agent.max_repeats:
            memo["closing"] = "the same calls kept giving the same results"
        elif memo["made"] == agent.max_tool_calls:
            memo["closing"] = f"all {agent.max_tool_calls} tool calls are used"
        elif not turns_left:
            memo["closing"] = f"all {agent.max_turns} turns are used"
        if "closing" in memo:
            return f"The tools are now closed, because {memo['closing']}. Answer with what you have found."
        notes = ["You have made this call before, with the same result. Try something else, or answer."] * repeated
        if turns_left <= WARNED_TURNS:
            notes.append(f"Turns left: {turns_left}. Your answer needs one of them.")
        return " ".join(notes)
