"""`llm`: one model call, for text or for an object of a declared type."""

from typing import Literal

from perdure.core.check import Check
from perdure.core.step import Step
from perdure.core.types import STRING, Schema, TypeSpec, to_schema
from perdure.core.values import Value
from perdure.nodes.citing import Citing, check_citing
from perdure.nodes.prompting import Prompting


class Llm(Prompting):
    type: Literal["llm"] = "llm"
    prompt: str
    output: TypeSpec | None = None
    cite: str | None = None

    TEMPLATES = ("prompt", "system", "examples", "cite")
    ACTIVITY = "call"

    def answer_schema(self) -> Schema | None:
        """None when the answer is plain text."""
        return None if self.output in (None, "string") else to_schema(self.output)

    def check(self, check: Check) -> Schema:
        self.check_prompting(check)
        check.infer(("prompt",), self.prompt)
        schema = self.answer_schema()
        answer = STRING if schema is None else schema
        return answer if self.cite is None else check_citing(check, self.cite, answer)

    def start(self, step: Step) -> None:
        prompt = step.render(self.prompt)
        if self.cite is None:
            step.call("model", self.model_request(step, self.messages(step, prompt), self.answer_schema()))
        else:
            citing = Citing(step, self.cite)
            citing.ask(self.model_request(step, self.messages(step, citing.prompt(prompt)), None), self.answer_schema())

    def resume(self, step: Step, key: str, value: Value) -> None:
        if self.cite is None:
            step.finish(value)
        else:
            Citing(step, self.cite).resume(key, value)
