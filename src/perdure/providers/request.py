"""What is asked of a model, what comes back, and who watches."""

from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from perdure.core.usage import Usage

Json = dict[str, Any]

LOCAL_PROVIDER = "llama.cpp"


@dataclass(frozen=True, slots=True)
class ModelRequest:
    """`schema` is the JSON Schema of the wanted answer. Each tool is `{name, description, parameters}`."""

    messages: list[Json]
    model: str | None = None
    temperature: float | None = None
    max_tokens: int | None = None
    schema: Json | None = None
    tools: list[Json] = field(default_factory=list)
    parallel_tools: bool = True
    tool_choice: Literal["auto", "none"] = "auto"
    quiet: bool = False
    """The answer is not for people, so it is not streamed to them."""


@dataclass(frozen=True, slots=True)
class ToolCall:
    """Either `arguments` is a JSON object, or `problem` says why it is not."""

    id: str
    name: str
    arguments: Json | None
    problem: str | None = None


@dataclass(frozen=True, slots=True)
class Reply:
    """`value` is the text or the checked answer, and None beside `calls`. `message` goes back in the conversation."""

    value: Any
    text: str
    message: Json
    calls: list[ToolCall]
    model: str
    provider: str
    response_id: str | None
    finish_reason: str

    def result_for(self, request: Json) -> Any:
        """What a run records. With `tools` it has the message, which holds the calls, and their problems by index."""
        if "tools" not in request:
            return self.value
        if self.calls:
            problems = {str(index): call.problem for index, call in enumerate(self.calls) if call.problem}
            return {"message": self.message} | ({"problems": problems} if problems else {})
        # The small local model's chat template leaves tools out.
        unaided = {"unaided": True} if request["tools"] and self.provider == LOCAL_PROVIDER else {}
        return {"message": self.message, "value": self.value, **unaided}


class Watcher(Protocol):
    def text(self, delta: str) -> None:
        """More of the answer arrived."""

    def restart(self) -> None:
        """The text so far is void."""

    def used(self, usage: Usage) -> None:
        """An exchange that may have cost money ended, well or badly."""

    def slot(self, model_name: str) -> AbstractAsyncContextManager[None]:
        """Held around each exchange. The wait to enter it counts against no timeout."""
