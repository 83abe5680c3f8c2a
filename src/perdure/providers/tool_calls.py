"""Our tool names on the wire, and the model's calls read back."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from hashlib import sha256

from perdure.providers.outside_json import parse
from perdure.providers.request import Json, ToolCall

MAX_NAME = 64


@lru_cache(4096)
def legal_name(name: str, *, marked: bool = False) -> str:
    """A name that every provider accepts. A marked one starts with a hash, which keeps it apart from its like."""
    plain = re.sub(r"[^A-Za-z0-9_-]+", "__", name)
    if not marked and len(plain) <= MAX_NAME and re.match("[A-Za-z_]", plain):
        return plain
    return f"t{_hash(name)}__{plain[12 - MAX_NAME :]}"


def wire_names(names: Iterable[str]) -> dict[str, str]:
    """Our name to its wire name, whatever the order of the tools."""
    plain = {name: legal_name(name) for name in names}
    uses = Counter(plain.values())
    return {name: wire if uses[wire] == 1 else legal_name(name, marked=True) for name, wire in plain.items()}


def wire_tool(tool: Json, names: dict[str, str]) -> Json:
    parameters = {"type": "object", "properties": {}, **(tool.get("parameters") or {})}
    function = {"name": names[tool["name"]], "description": tool.get("description") or "", "parameters": parameters}
    return {"type": "function", "function": function}


def wire_message(message: Json, names: dict[str, str]) -> Json:
    """Conversations keep our names, so they stay right when the list of tools changes."""

    def renamed(named: Json) -> Json:
        return {**named, "name": names.get(named["name"]) or legal_name(named["name"])}

    if calls := message.get("tool_calls"):
        return {**message, "tool_calls": [{**call, "function": renamed(call["function"])} for call in calls]}
    return renamed(message) if message.get("role") == "tool" and message.get("name") else message


def read_calls(written: list[Json], names: dict[str, str], earlier: list[Json]) -> tuple[list[ToolCall], list[Json]]:
    """The calls to run, and the same calls as they go back in the conversation."""
    ours = {wire: name for name, wire in names.items()}
    taken = {call.get("id") for message in earlier for call in message.get("tool_calls") or ()}
    calls: list[ToolCall] = []
    echoes = []
    for call in written:
        name: str = ours.get(call["name"]) or call["name"]
        text = call["arguments"].strip() or "{}"
        call_id = call["id"]
        while not call_id or call_id in taken:
            call_id = _hash(f"{call_id}:{len(earlier)}:{len(calls)}:{name}:{text}")
        taken.add(call_id)
        arguments, problem = (None, call["problem"]) if "problem" in call else _arguments(text)
        calls.append(ToolCall(call_id, name, arguments, problem))
        # Providers parse earlier arguments, and reject the whole request if they can't.
        function = {"name": name, "arguments": json.dumps(arguments or {}, ensure_ascii=False, separators=(",", ":"))}
        echoes.append({"id": call_id, "type": "function", "function": function, **call["echo"]})
    return calls, echoes


def _arguments(text: str) -> tuple[Json | None, str | None]:
    try:
        value = parse(text)
    except ValueError as error:
        return None, f"The arguments are not valid JSON ({error}): {text[:500]}"
    if value is None or isinstance(value, dict):
        return value or {}, None
    return None, f"The arguments must be a JSON object, not {text[:500]}"


def _hash(text: str) -> str:
    # Mistral takes only call ids of exactly nine letters and digits.
    return sha256(text.encode()).hexdigest()[:9]
