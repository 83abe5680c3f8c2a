"""`history`: what a node is shown of the session that its run belongs to."""

from typing import Annotated, Any

from pydantic import Field, StrictBool, StrictInt

from perdure.core.node import Settings
from perdure.core.values import computed

TURNS = 8
MAX_TURNS = 100
NO_REPLY = "(no reply)"

Json = dict[str, Any]


class History(Settings):
    """A turn is one message, with all that the user was told in answer."""

    turns: int = Field(TURNS, ge=1, le=MAX_TURNS)
    summary: bool = True


HistorySetting = StrictBool | Annotated[StrictInt, Field(ge=1, le=MAX_TURNS)] | History


def history_of(setting: bool | int | History) -> History | None:
    if isinstance(setting, bool):
        return History() if setting else None
    return History(turns=setting) if isinstance(setting, int) else setting


def transcript(turns: list[Json]) -> str:
    return "\n".join(f"User: {turn['user']}\nAssistant: {turn['assistant'] or NO_REPLY}" for turn in turns)


def _seen(history: Json, wanted: Json) -> tuple[str, list[Json]]:
    summary = history.get("summary") if wanted["summary"] else None
    recap = f"Summary of this conversation so far:\n{summary}\n\n" if summary else ""
    return recap, history.get("turns", [])[-wanted["turns"] :]


@computed("history.turns")
def as_turns(messages: list[Json], history: Json, wanted: Json) -> list[Json]:
    recap, turns = _seen(history, wanted)
    told = [{"role": role, "content": turn[role] or NO_REPLY} for turn in turns for role in ("user", "assistant")]
    first, *rest = [*told, messages[-1]]
    # The summary is made of the user's words, so it must not have the standing of a system prompt.
    return [*messages[:-1], {**first, "content": recap + first["content"]}, *rest]


@computed("history.context")
def as_context(messages: list[Json], history: Json, wanted: Json) -> list[Json]:
    recap, turns = _seen(history, wanted)
    if not (recap or turns):
        return messages
    context = f"{recap}Earlier turns, for context only:\n{transcript(turns)}\n\nThe user's message:\n"
    return [*messages[:-1], {**messages[-1], "content": context + messages[-1]["content"]}]
