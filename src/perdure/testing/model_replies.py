"""What a scripted model can say, and how that looks in OpenAI's protocol."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from perdure.providers.request import Json
from perdure.providers.tool_calls import legal_name


@dataclass(frozen=True)
class Say:
    """An answer, streamed word by word.

    `calls`: (tool, arguments) pairs. Arguments given as a string are sent as written, valid or not.
    `delay`, `chunk_delay`: seconds before the first byte, and between chunks.
    `usage`: (input tokens, output tokens), OpenAI's usage object, or False for none. By default, an estimate.
    `extra`: more fields for the message, such as `reasoning_content` or `refusal`.
    `cut`: drop the connection after the text, before the finish reason.
    """

    text: str = ""
    calls: Sequence[tuple[str, Any]] = ()
    delay: float = 0.0
    chunk_delay: float = 0.0
    finish_reason: str | None = None
    usage: tuple[int, int] | Json | bool | None = None
    extra: Json = field(default_factory=dict)
    cut: bool = False


@dataclass(frozen=True)
class Fail:
    """An error status, with a body in OpenAI's form."""

    status: int
    message: str = "The scripted model failed."
    code: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    delay: float = 0.0


@dataclass(frozen=True)
class Raw:
    """A body sent byte for byte."""

    body: bytes
    content_type: str = "application/json"
    status: int = 200


Scripted = str | Json | list[Any] | bytes | Say | Fail | Raw


def echo(body: Json) -> str:
    """The text of the last message."""
    content = body["messages"][-1].get("content") or ""
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def whole(say: Say, body: Json, number: int, size: int) -> Json:
    """The reply to request `number`, which was `size` bytes long."""
    message: Json = {"role": "assistant", "content": say.text, **say.extra}
    offered = [tool["function"]["name"] for tool in body.get("tools") or ()]
    for index, (name, arguments) in enumerate(say.calls):
        written = arguments if isinstance(arguments, str) else json.dumps(arguments)
        function = {"name": _offered_name(name, offered), "arguments": written}
        call = {"index": index, "id": f"call_{number}_{index}", "type": "function", "function": function}
        message.setdefault("tool_calls", []).append(call)
    reason = say.finish_reason or ("tool_calls" if say.calls else "stop")
    usage = (size // 4 + 1, len(say.text) // 4 + 1) if say.usage in (None, True) else say.usage
    if isinstance(usage, tuple):
        usage = {"prompt_tokens": usage[0], "completion_tokens": usage[1], "total_tokens": sum(usage)}
    return {
        "id": f"chatcmpl-{number}",
        "object": "chat.completion",
        "created": 0,
        "model": body.get("model"),
        "choices": [{"index": 0, "message": message, "finish_reason": reason}],
        "usage": usage or None,
    }


def events(reply: Json, *, split: bool, cut: bool) -> list[bytes]:
    """The same reply as server-sent events. Unless `split`, the message takes only one."""
    choice = reply["choices"][0]
    deltas = _pieces(choice["message"]) if split else [choice["message"]]
    head = {"id": reply["id"], "object": "chat.completion.chunk", "created": 0, "model": reply["model"]}
    chunks = [{**head, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
    if not cut:
        chunks.append({**head, "choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]})
        if reply["usage"]:
            chunks.append({**head, "choices": [], "usage": reply["usage"]})
    return [f"data: {json.dumps(chunk)}\n\n".encode() for chunk in chunks] + ([] if cut else [b"data: [DONE]\n\n"])


def _pieces(message: Json) -> list[Json]:
    text = message["content"] or ""
    # A long text goes in larger pieces, so that a test of a huge value stays quick.
    words = re.findall(r"\s*\S+|\s+" if len(text) < 2000 else r"(?s).{1,2000}", text)
    deltas = [{name: part for name, part in message.items() if name not in ("content", "tool_calls")}]
    deltas += [{"content": word} for word in words]
    for call in message.get("tool_calls", ()):
        arguments = call["function"]["arguments"]
        half = len(arguments) // 2
        deltas.append({"tool_calls": [{**call, "function": {**call["function"], "arguments": arguments[:half]}}]})
        deltas.append({"tool_calls": [{"index": call["index"], "function": {"arguments": arguments[half:]}}]})
    return deltas


def _offered_name(name: str, offered: list[str]) -> str:
    """The wire name for a tool's full name or its last part. Any other goes out as written, as a model's slip would."""
    plain = legal_name(name)
    exact = [wire for wire in offered if wire in (plain, legal_name(name, marked=True))]
    matches = exact or [wire for wire in offered if wire.endswith(f"__{plain}")]
    if len(matches) > 1:
        raise ValueError(f"the scripted tool '{name}' could be any of {', '.join(matches)}; give its full name")
    return matches[0] if matches else name
