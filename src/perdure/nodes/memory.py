"""`memory`: keep facts from one run to the next."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from perdure.core.check import Check
from perdure.core.node import Node
from perdure.core.step import Step
from perdure.core.types import ANY, NUMBER, STRING, Schema, array_of, object_of
from perdure.core.values import Value, fields, inline

MEMORY = "memory"
ACTS = ("get", "set", "search", "delete")
WRITES = ("set", "delete")

FACT = object_of({"key": STRING, "value": ANY, "score": NUMBER})


class Memory(Node):
    type: Literal["memory"] = "memory"
    scope: str = "user"
    get: str | list[str] | None = None
    set: dict[str, Any] | str | None = None
    search: str | None = None
    delete: str | list[str] | None = None
    top_k: int = Field(5, ge=1, le=1000)

    TEMPLATES = ("scope", *ACTS)
    ACTIVITY = "call"

    @model_validator(mode="after")
    def _one_act(self) -> Self:
        if sum(getattr(self, act) is not None for act in ACTS) != 1:
            raise ValueError("give exactly one of 'get', 'set', 'search' and 'delete'")
        return self

    @property
    def act(self) -> str:
        return next(act for act in ACTS if getattr(self, act) is not None)

    def check(self, check: Check) -> Schema:
        check.infer(("scope",), self.scope)
        if self.act in WRITES:
            check.writes(idempotent=True)
        elif self.cache is not None:
            check.problem(("cache",), "bad_cache", "Memory can't be cached: it would miss a later 'set'.", "Remove it.")
        if self.act == "set":
            return check.expect(("set",), self.set, {"type": "object"})
        check.infer((self.act,), getattr(self, self.act))
        if self.act == "search":
            return array_of(FACT)
        return (
            object_of(dict.fromkeys(self.get, ANY)) if isinstance(self.get, list) and "{" not in str(self.get) else ANY
        )

    def start(self, step: Step) -> None:
        # Whose memory it is comes from the run, where no expression can change it.
        asked = {"user": inline(step.origin.user), "session": inline(step.origin.session)}
        asked |= {"scope": step.render(self.scope), self.act: step.render(getattr(self, self.act))}
        asked |= {"top_k": inline(self.top_k)} if self.act == "search" else {}
        step.call(MEMORY, fields(**asked), fresh=True)

    def resume(self, step: Step, key: str, value: Value) -> None:
        step.finish(step.render(self.set) if self.act == "set" else value)
