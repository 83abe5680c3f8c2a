"""`retrieve`: find the passages of a knowledge base that bear on a query."""

from typing import Annotated, Any, Literal

from pydantic import Field

from perdure.core.check import Check
from perdure.core.node import NORMAL, Node
from perdure.core.step import Step
from perdure.core.types import ANY, INTEGER, NUMBER, STRING, Schema, array_of, object_of, optional
from perdure.core.values import Value, fields, inline, length_of

EMPTY = "empty"
BASE_NAME = r"^\w[\w.-]{0,99}$"
BASE_NAME_RULE = "Use up to 100 letters, digits, dots, dashes and underscores."
MAX_TOP_K = 100
MAX_QUERY_CHARS = 10_000

PASSAGE = object_of({"text": STRING, "source": STRING, "score": NUMBER, "page": optional(INTEGER), "metadata": ANY})
PASSAGE["required"] = ["text", "source", "score"]


class Retrieve(Node):
    type: Literal["retrieve"] = "retrieve"
    knowledge: str = Field(pattern=BASE_NAME)
    query: str
    where: dict[str, Any] | str = {}
    top_k: int = Field(5, ge=1, le=MAX_TOP_K)
    min_score: Annotated[float, Field(ge=0, le=1)] | None = None
    semantic_weight: float = Field(0.6, ge=0, le=1)
    max_chars: int | None = Field(None, gt=0)

    TEMPLATES = ("query", "where")
    SPELT = ("where",)
    ACTIVITY = "call"

    def exits(self) -> tuple[str, ...]:
        return (EMPTY,)

    def exits_for(self, result: Any) -> tuple[str, ...]:
        return (NORMAL,) if result else (EMPTY,)

    def check(self, check: Check) -> Schema:
        check.infer(("query",), self.query)
        check.expect(("where",), self.where, {"type": "object"})
        return array_of(PASSAGE)

    def start(self, step: Step) -> None:
        given = self.model_dump(include={"top_k", "min_score", "semantic_weight", "max_chars"}, exclude_unset=True)
        asked = {"knowledge": inline(self.knowledge), "query": step.render(self.query)}
        asked |= {"where": step.render(self.where)} if self.where else {}
        step.call("retrieve", fields(**asked, **{name: inline(value) for name, value in given.items()}))

    def resume(self, step: Step, key: str, value: Value) -> None:
        step.finish(value, *self.exits_for(length_of(value)))
