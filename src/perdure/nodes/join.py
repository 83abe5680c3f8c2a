"""`join`: merge paths of which any may have been skipped."""

from typing import Literal

from pydantic import Field

from perdure.core.check import Check
from perdure.core.node import Names, Node
from perdure.core.step import Step
from perdure.core.types import Schema, union


class Join(Node):
    type: Literal["join"] = "join"
    of: Names = Field(min_length=1)

    def alternatives(self) -> list[str]:
        return self.of

    def check(self, check: Check) -> Schema:
        return union(*map(check.result_of, self.of))

    def start(self, step: Step) -> None:
        for wire in self.of:
            if ended := step.ended_by(wire):
                step.finish(ended.result, approved=ended.approved)
                return
        step.skip(f"none of {', '.join(self.of)} finished")
