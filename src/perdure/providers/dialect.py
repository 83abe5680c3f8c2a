"""The request body, in the terms that one server accepts.

Servers differ and none says how, so a feature is sent until the server refuses it by name.
"""

import re
from collections.abc import Set

from perdure.providers.completion import ECHOED
from perdure.providers.endpoints import AZURE, Endpoint
from perdure.providers.failures import Complaint
from perdure.providers.request import Json, ModelRequest
from perdure.providers.shapes import Shape
from perdure.providers.tool_calls import wire_message, wire_tool

LOCAL_DEFAULT_TOKENS = 1024
LOCAL_MAX_TOKENS = 4096

# Refusals that say nothing about the next request.
THIS_SCHEMA = "this schema"
PASSING = frozenset({THIS_SCHEMA})
_BLANK_REASONING = "missing reasoning_content"
_OPTIONAL = ("stream_options", "parallel_tool_calls", "tool_choice", "temperature")
_LIMITS = ("max_tokens", "max_completion_tokens")
_UNSUPPORTED = re.compile(
    r"unsupported|(not|n't) (\w+ )?(support|permit|allow)|unknown|unrecogni[sz]ed|unexpected|extra.(input|field|forbid)"
    r"|deprecated|no endpoints found|only \S+ is allowed"
)
_FORMAT = re.compile(r"response.format|json.(schema|object|mode)|structured.output|grammar|guided")
_BAD_SCHEMA = re.compile(r"invalid (json.)?schema|schema (conversion|is invalid|is too)|(parse|compile) grammar")


def build_body(
    request: ModelRequest, endpoint: Endpoint, shape: Shape | None, names: dict[str, str], refused: Set[str]
) -> Json:
    messages = [wire_message(message, names) for message in request.messages]
    if refused:
        messages = [_accepted(message, refused) for message in messages]
    body: Json = {
        "model": endpoint.model,
        # llama.cpp and others only constrain the output to a schema; the model never sees it.
        "messages": _instructed(messages, shape.words) if shape else messages,
        "stream": True,
        "stream_options": {"include_usage": True},
    }
    if request.temperature is not None:
        body["temperature"] = request.temperature
    limit = request.max_tokens
    if endpoint.local:
        limit = min(limit or LOCAL_DEFAULT_TOKENS, LOCAL_MAX_TOKENS)
    if limit is not None:
        # Ollama ignores the newer name in silence, so only those who are known to want it get it first.
        usual, other = reversed(_LIMITS) if endpoint.provider in ("openai", AZURE) else _LIMITS
        body[other if usual in refused else usual] = limit
    may_call = bool(request.tools) and request.tool_choice == "auto"
    if may_call or (request.tools and "tool_choice" not in refused):
        body["tools"] = [wire_tool(tool, names) for tool in request.tools]
        if not may_call:
            body["tool_choice"] = "none"
        elif not request.parallel_tools:
            body["parallel_tool_calls"] = False
    # On many servers a response format rules out tool calls.
    if shape and not may_call:
        mode = endpoint.settings.structured
        if mode == "schema" or (mode == "auto" and refused.isdisjoint({"json_schema", THIS_SCHEMA})):
            body["response_format"] = shape.native
        elif mode == "json" or (mode == "auto" and "json_object" not in refused):
            body["response_format"] = {"type": "json_object"}
    for name in _OPTIONAL:
        if name in refused:
            body.pop(name, None)
    return body | endpoint.settings.extra_body


def refused_feature(complaint: Complaint, body: Json, endpoint: Endpoint) -> str | None:
    """The feature of this body that the server turned down, if the request can do without it."""
    if complaint.status not in (400, 404, 422, 500, 501):
        return None
    words = complaint.words
    if _UNSUPPORTED.search(words):
        echoed = {name for message in body["messages"] for name in ECHOED if name in message}
        for name in (*(name for name in (*_OPTIONAL, *_LIMITS) if name in body), *sorted(echoed)):
            if re.search(rf"\b{name}\b", words):
                return name
    elif "reasoning_content" in words:
        return _BLANK_REASONING
    if "response_format" in body and _FORMAT.search(words):
        if "tool_choice" in body and re.search("tool|function", words):
            return "tool_choice"
        if endpoint.settings.structured == "auto":
            kind = str(body["response_format"].get("type"))
            return THIS_SCHEMA if kind == "json_schema" and _BAD_SCHEMA.search(words) else kind
    return None


def _accepted(message: Json, refused: Set[str]) -> Json:
    """After a fallback, a conversation holds another provider's fields and lacks this one's."""
    if message.get("role") != "assistant":
        return message
    kept = {name: part for name, part in message.items() if name not in refused}
    return {"reasoning_content": "", **kept} if _BLANK_REASONING in refused else kept


def _instructed(messages: list[Json], words: str) -> list[Json]:
    # Many chat templates allow one system message, and only at the start.
    if not messages or messages[0].get("role") not in ("system", "developer"):
        return [{"role": "system", "content": words}, *messages]
    content = messages[0].get("content") or ""
    content = f"{content}\n\n{words}" if isinstance(content, str) else [*content, {"type": "text", "text": words}]
    return [{**messages[0], "content": content}, *messages[1:]]
