"""What the checker, the journal and a model need to know about a tool."""

from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class Signature:
    """`parameters` and `returns` are JSON Schemas; an empty one means any value."""

    name: str
    description: str = ""
    parameters: dict[str, Any] = field(default_factory=dict)
    returns: dict[str, Any] = field(default_factory=dict)
    effect: Literal["read", "write"] = "write"
    idempotent: bool = False
    approval: bool = False

    @property
    def repeatable(self) -> bool:
        return self.effect == "read" or self.idempotent
