"""`llm`: one model call, for text or for an object of a declared type."""

from typing import Literal

from perdure.core.check import Check
from perdure.core.step import Step
from perdure.core.types import STRING, Schema, TypeSpec, to_schema
from perdure.nodes.prompting import Prompting


class Llm(Prompting):
    type: Literal["llm"] = "llm"
    prompt: str
    output: TypeSpec | None = None

    TEMPLATES = ("prompt", "system", "examples")
    ACTIVITY = "call"

    def answer_schema(self) -> Schema | None:
        """None when the answer is plain text."""
        return None if self.output in (None, "string") else to_schema(self.output)

    def check(self, check: Check) -> Schema:
        self.check_prompting(check)
        check.infer(("prompt",), self.prompt)
        schema = self.answer_schema()
        return STRING if schema is None else schema

    def start(self, step: Step) -> None:
        messages = self.messages(step, step.render(self.prompt))
        step.call("model", self.model_request(step, messages, self.answer_schema()))
