"""Reads a session's next message as the answer to an open question: whole, in part, or not at all."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from perdure.core.plain import as_text, decode, to_plain
from perdure.core.requests import SAID
from perdure.core.step import Step
from perdure.core.types import STRING, Mismatch, Schema, conform, object_of, to_schema
from perdure.core.values import Value, inline
from perdure.errors import PerdureError

DROPPED = "dropped"
MOVED_ON = "the user changed the subject"
KEPT_MESSAGES = 4

_YES_OR_NO = dict.fromkeys(("yes", "y", "yeah", "yep", "ok", "是", "是的", "对", "对的", "好", "好的"), True)
_YES_OR_NO |= dict.fromkeys(("no", "n", "nope", "不", "不是", "不对", "否"), False)

_FIGURE = re.compile(r"(?<![0-9A-Za-z.-])-?[0-9]{1,15}(?:,[0-9]{3})*(?:\.[0-9]{1,15})?")

_TOPIC = (
    "Is the user giving an answer, even a partial one, or making a new request or asking a question of their own? "
    "A refusal to answer is a new request."
)
_EXAMPLES = (
    ("Which city do you fly to?", "What is your refund policy?", "new request"),
    ("How many seats?", "About 30", "answer"),
    ("订单号是多少？", "你们几点开门？", "new request"),
    ("Which colour?", "Forget it, reset my password", "new request"),
    ("Which city do you fly to?", "Lisbon", "answer"),
)
_VALUE = "Put the user's answer to the question in `value`. If they left out something that it needs, give null."


@dataclass(frozen=True)
class Heard:
    kind: Literal["answer", "unclear", "other"]
    value: Any = None


def _exchange(question: str, said: str) -> dict[str, str]:
    return {"role": "user", "content": f"Assistant: {question}\nUser: {said}"}


def _plain_answer(text: str, wanted: Schema) -> Heard | None:
    """A bare number, a yes or a no, one of the choices, or JSON needs no model."""
    word = text.strip().rstrip(".!。！").casefold()
    guesses = [choice for choice in wanted.get("enum", ()) if as_text(choice).casefold() == word]
    if not _is_text(wanted):
        guesses += [_YES_OR_NO[word]] if word in _YES_OR_NO else []
        with suppress(ValueError, PerdureError):
            guesses.append(to_plain(decode(text.encode())))
    for guess in guesses:
        with suppress(Mismatch):
            return Heard("answer", conform(guess, wanted))
    return None


def _is_text(wanted: Schema) -> bool:
    return wanted in (STRING, {}, to_schema("string?"))


class Hearing:
    """The model is asked two things apart, since a small one does each better alone: the topic, then the value."""

    def __init__(self, step: Step, question: str, wanted: Schema) -> None:
        self._step, self._question, self._wanted = step, question, wanted

    @staticmethod
    def is_for(key: str, value: Value) -> bool:
        return key.startswith(("topic", "value")) or value["is"]["decision"] == SAID

    def resume(self, key: str, value: Value) -> Heard | None:
        """None while a model is being asked."""
        if not key.startswith(("topic", "value")):
            return self._begin(value["is"]["data"])
        if not key.endswith(":read"):
            self._step.peek(value, f"{key}:read")
            return None
        if key.startswith("value"):
            found = value["is"].get("value")
            return self._without_value() if found is None else Heard("answer", found)
        if value["is"]["message_is"] != "answer":
            return Heard("other")
        said = self._step.memo["said"]
        if _is_text(self._wanted):
            return Heard("answer", said[-1])
        inner = {name: part for name, part in self._wanted.items() if name != "$defs"}
        shared = {name: part for name, part in self._wanted.items() if name == "$defs"}
        schema = object_of({"value": {"anyOf": [inner, {"type": "null"}]}}) | shared
        self._ask(
            "value", _VALUE, [_exchange(self._question, "\n".join(said) if self._has_parts else said[-1])], schema
        )
        return None

    @property
    def _has_parts(self) -> bool:
        return "properties" in self._wanted

    def _without_value(self) -> Heard:
        """A weak model takes everything for an answer and finds no value in it. That must not trap the user."""
        *earlier, text = self._step.memo["said"]
        if text.rstrip().endswith(("?", "？", "吗")):
            return Heard("other")
        if len(figures := _FIGURE.findall(text)) == 1 and (
            plain := _plain_answer(figures[0].replace(",", ""), self._wanted)
        ):
            return plain
        return Heard("other" if len(earlier) >= (KEPT_MESSAGES - 1 if self._has_parts else 1) else "unclear")

    def _begin(self, text: str | None) -> Heard | None:
        memo = self._step.memo
        if text is None:
            return Heard("other")
        memo["heard"] = memo.get("heard", 0) + 1
        memo["said"] = [*memo.get("said", ()), text][-KEPT_MESSAGES:]
        if plain := _plain_answer(text, self._wanted):
            return plain
        turns = []
        for question, said, verdict in _EXAMPLES:
            turns += [_exchange(question, said), {"role": "assistant", "content": as_text({"message_is": verdict})}]
        schema = object_of({"message_is": {**STRING, "enum": ["new request", "answer"]}})
        self._ask("topic", _TOPIC, [*turns, _exchange(self._question, text)], schema)
        return None

    def _ask(self, what: str, task: str, turns: list[dict[str, str]], schema: Schema) -> None:
        step = self._step
        request: dict[str, Any] = {"messages": [{"role": "system", "content": task}, *turns], "schema": schema}
        model = getattr(step.node, "model", None) or step.program.flows[step.scope.flow].defaults.model
        request |= {"temperature": 0, "quiet": True, **({"model": model} if model else {})}
        step.call("model", inline(request), f"{what}{step.memo['heard']}")
