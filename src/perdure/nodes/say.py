"""`say`: tell the session's user something in mid-run."""

from typing import Literal

from perdure.core.check import Check
from perdure.core.node import Node
from perdure.core.step import Step
from perdure.core.types import STRING, Schema
from perdure.core.values import text_of


class Say(Node):
    """It calls nothing: a session reads the end of the step from the run's log, so the text comes exactly once."""

    type: Literal["say"] = "say"
    text: str

    TEMPLATES = ("text",)

    def check(self, check: Check) -> Schema:
        check.infer(("text",), self.text)
        return STRING

    def start(self, step: Step) -> None:
        step.finish(text_of(value=step.render(self.text)))
