"""`tool`: call a Python function or an MCP tool."""

from typing import Any, Literal

from perdure.core.check import Check
from perdure.core.node import Node, Settings
from perdure.core.step import Step
from perdure.core.types import Schema


class Undo(Settings):
    """Reverses the write if the run fails or is cancelled. Its `args` may read the node's own result."""

    tool: str
    args: dict[str, Any] | str = {}


class ToolCall(Node):
    type: Literal["tool"] = "tool"
    tool: str
    args: dict[str, Any] | str = {}
    undo: Undo | None = None

    TEMPLATES = ("args", "undo")
    ACTIVITY = "call"

    def unasked_writes(self) -> list[str | None]:
        return [self.tool]

    def action(self) -> tuple[str, Any]:
        return self.tool, self.args

    def check(self, check: Check) -> Schema:
        signature = check.tool(("tool",), self.tool)
        check.expect(("args",), self.args, signature.parameters if signature else {})
        returns = signature.returns if signature else {}
        if signature and signature.effect == "write":
            check.writes(idempotent=signature.idempotent)
        elif signature and self.undo:
            check.problem(("undo",), "bad_setting", f"'{self.tool}' only reads, so it has nothing to undo.")
        if self.undo:
            reverse = check.tool(("undo", "tool"), self.undo.tool)
            check.expect(("undo", "args"), self.undo.args, reverse.parameters if reverse else {}, {check.name: returns})
        return returns

    def start(self, step: Step) -> None:
        undo = step.render({"tool": self.undo.tool, "args": self.undo.args}) if self.undo else None
        step.call("tool", step.render({"tool": self.tool, "args": self.args}), undo=undo)
