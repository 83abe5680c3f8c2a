"""Assembles one chat completion from streamed chunks or a whole reply."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from perdure.providers.outside_json import mend
from perdure.providers.request import Json

_JOINED = ("reasoning_content", "reasoning")
_OPAQUE = ("extra_content", "thought_signature")
ECHOED = (*_JOINED, *_OPAQUE, "reasoning_details")
_OPEN, _CLOSE = "<think>", "</think>"


class Completion:
    def __init__(self, on_text: Callable[[str], None]) -> None:
        self.id: str | None = None
        self.model: str | None = None
        self.finish_reason: str | None = None
        self.usage: Json | None = None
        self.error: Any = None
        self.refusal = ""
        self._on_text = on_text
        self._text: list[str] = []
        self._held: str | None = ""
        self._thinking = False
        self._reasoning: dict[str, list[str]] = {}
        self._details: list[Json] = []
        self._opaque: Json = {}
        self._calls: list[Json] = []
        self._open_calls: dict[Any, Json] = {}

    def add(self, chunk: Json) -> None:
        if self.id is None and chunk.get("id"):
            self.id = mend(str(chunk["id"]))
        if self.model is None and chunk.get("model"):
            self.model = mend(str(chunk["model"]))
        if isinstance(usage := chunk.get("usage"), dict):
            self.usage = usage
        if choices := chunk.get("choices"):
            choice = choices[0]
            whole = choice.get("message")
            self._add_delta(choice.get("delta") or whole or {}, whole=bool(whole))
            if reason := choice.get("finish_reason"):
                self.finish_reason = mend(str(reason))
            self.error = choice.get("error") or self.error
        self.error = chunk.get("error") or self.error

    def adopt_rejected_call(self) -> None:
        """Groq checks arguments itself and reports a mismatch as an error. It is the model's to put right."""
        with suppress(ValueError, TypeError, KeyError):
            written = json.loads(self.error["failed_generation"])
            if self.error["code"] == "tool_use_failed":
                call = {"id": "", "name": str(written["name"]), "arguments": [], "echo": {}}
                self._calls.append(call | {"problem": str(self.error["message"])[:1000]})
                self.error, self.finish_reason = None, "tool_calls"

    @property
    def text(self) -> str:
        """The answer, without the reasoning that came before it."""
        return str(mend("".join(self._text) + ("" if self._thinking else (self._held or "").strip())))

    @property
    def calls(self) -> list[Json]:
        return [mend({**call, "arguments": "".join(call["arguments"])}) for call in self._calls]

    @property
    def echoed(self) -> Json:
        """The fields that providers want back on an assistant message, even when empty."""
        fields = {name: "".join(parts) for name, parts in self._reasoning.items()} | self._opaque
        if self._details:
            fields["reasoning_details"] = [
                {name: "".join(part) if name in ("text", "summary") else part for name, part in detail.items()}
                for detail in self._details
            ]
        return dict(mend(fields))

    def _add_delta(self, delta: Json, *, whole: bool) -> None:
        if content := delta.get("content"):
            if not isinstance(content, str):
                content = "".join(part["text"] for part in content if part.get("type") == "text")
            self._add_text(content)
            if len(delta) == 1:
                return
        for name in _JOINED:
            if isinstance(part := delta.get(name), str):
                self._reasoning.setdefault(name, []).append(part)
        for name in _OPAQUE:
            if delta.get(name):
                self._opaque[name] = delta[name]
        for detail in delta.get("reasoning_details") or ():
            self._add_detail(detail, whole=whole)
        for call in delta.get("tool_calls") or ():
            self._add_call(call, whole=whole)
        self.refusal += delta.get("refusal") or ""

    def _add_text(self, text: str) -> None:
        if self._held is not None:
            text = self._past_thinking(self._held + text)
        if text:
            self._text.append(text)
            self._on_text(mend(text))

    def _past_thinking(self, text: str) -> str:
        """Hold text back until it is plain that it is not, or no longer, a leading <think> block."""
        while True:
            if self._thinking:
                _, closed, rest = text.partition(_CLOSE)
                if not closed:
                    self._held = text[-len(_CLOSE) :]
                    return ""
                text, self._thinking = rest, False
            text = text.lstrip()
            if not text.startswith(_OPEN):
                self._held = text if _OPEN.startswith(text) else None
                return text if self._held is None else ""
            self._thinking = True

    def _add_detail(self, detail: Json, *, whole: bool) -> None:
        # A signature covers a whole block of reasoning, so its streamed pieces must go back as one.
        last = self._details[-1] if self._details else {}
        same = all(last.get(name) == detail.get(name) for name in ("type", "index"))
        if whole or not last or not same or "data" in detail or last.get("signature"):
            self._details.append(last := {})
        for name, part in detail.items():
            if name in ("text", "summary"):
                last.setdefault(name, []).append(str(part or ""))
            elif part or name not in last:
                last[name] = part

    def _add_call(self, part: Json, *, whole: bool) -> None:
        function = part.get("function") or {}
        call_id, name, index = str(part.get("id") or ""), str(function.get("name") or ""), part.get("index")
        call = self._open_calls.get(index)
        # Some servers give every call the same index, or none: a second name or id then starts the next call.
        if whole or call is None or (name and call["name"] and (call_id != call["id"] if call_id else index is None)):
            call = self._open_calls[index] = {"id": "", "name": "", "arguments": [], "echo": {}}
            self._calls.append(call)
        call["id"], call["name"] = call["id"] or call_id, call["name"] or name
        if (arguments := function.get("arguments")) is not None:
            call["arguments"].append(arguments if isinstance(arguments, str) else json.dumps(arguments))
        call["echo"].update({name: part[name] for name in _OPAQUE if part.get(name)})
