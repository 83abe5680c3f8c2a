"""The settings that every node which talks to a model shares."""

from typing import Any

from pydantic import Field

from perdure.core.check import Check
from perdure.core.node import Node, Settings
from perdure.core.plain import as_text
from perdure.core.step import Step
from perdure.core.types import Schema
from perdure.core.values import Value, computed, fields, inline
from perdure.nodes.history import History, HistorySetting, as_context, as_turns, history_of


class Example(Settings):
    input: Any
    output: Any


@computed("prompt.messages")
def _messages(system: Any, examples: list[dict[str, Any]], prompt: Any) -> list[dict[str, str]]:
    turns = [("system", system)] if system else []
    for example in examples:
        turns += [("user", example["input"]), ("assistant", example["output"])]
    return [{"role": role, "content": as_text(content)} for role, content in [*turns, ("user", prompt)]]


class Prompting(Node):
    system: str | None = None
    examples: list[Example] = []
    model: str | None = None
    temperature: float | None = Field(None, ge=0, le=2)
    max_tokens: int | None = Field(None, gt=0)
    history: HistorySetting = False

    @property
    def wanted_history(self) -> History | None:
        return history_of(self.history)

    def check_prompting(self, check: Check) -> None:
        check.infer(("system",), self.system)
        check.infer(("examples",), self._examples())

    def messages(
        self,
        step: Step,
        prompt: Value,
        *,
        system: Value | None = None,
        examples: Value | None = None,
        converses: bool = True,
    ) -> Value:
        """A node that `converses` takes the history as its own earlier turns. Any other is given it to read."""
        messages = _messages(
            system=system or self.system_text(step), examples=examples or self.example_turns(step), prompt=prompt
        )
        if step.origin.history is None or (wanted := self.wanted_history) is None:
            return messages
        add = as_turns if converses else as_context
        return add(messages=messages, history=step.origin.history, wanted=inline(wanted.model_dump()))

    def system_text(self, step: Step) -> Value:
        return step.render(step.setting("system"))

    def example_turns(self, step: Step) -> Value:
        return step.render(self._examples()) if self.examples else inline([])

    def model_request(self, step: Step, messages: Value, schema: Schema | None, **more: Value) -> Value:
        given = {name: step.setting(name) for name in ("model", "temperature", "max_tokens")} | {"schema": schema}
        return fields(messages=messages, **{k: inline(v) for k, v in given.items() if v is not None}, **more)

    def _examples(self) -> list[dict[str, Any]]:
        return [{"input": example.input, "output": example.output} for example in self.examples]
