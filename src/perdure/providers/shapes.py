"""Asking for an answer of a given shape, and reading it."""

import json
import re
from contextlib import suppress
from functools import lru_cache
from typing import Any

from perdure.core.plain import decode, encode
from perdure.core.types import Mismatch, conform
from perdure.providers.outside_json import parse
from perdure.providers.request import Json

_DEFINITIONS = ("$defs", "definitions")
_STRICT_KEYWORDS = {
    *("type", "title", "description", "enum", "const", "anyOf", "$ref", *_DEFINITIONS),
    *("properties", "required", "additionalProperties", "items", "minItems", "maxItems"),
    *("pattern", "format", "minLength", "maxLength"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
}
_STRICT_FORMATS = (None, "date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")
_STRICT_DEPTH = 10
_FENCE = re.compile(r"^[ \t]*```\w*|```[ \t\r]*$", re.MULTILINE)


class Shape:
    def __init__(self, schema: Json) -> None:
        self._schema = schema
        # Servers want an object at the root.
        self._wrapped = schema.get("type") != "object"
        sent = _wrap(schema) if self._wrapped else schema
        written = json.dumps(sent, ensure_ascii=False, separators=(",", ":"))
        self.words = f"Give your final answer as one JSON object, with no other text, that fits this schema: {written}"
        try:
            sent, strict = _strict(sent, 0), True
        except _NotStrict:
            strict = False
        self.native = {"type": "json_schema", "json_schema": {"name": "answer", "schema": sent, "strict": strict}}

    def read(self, text: str) -> Any:
        """The checked answer. Raises ValueError with what the model must change."""
        try:
            value = _json_in(text)
        except ValueError as error:
            if self._schema.get("type") != "string" or text.startswith(("{", "```")):
                raise ValueError(f"it is not valid JSON: {error}") from None
            value = text.strip()
        if self._wrapped and isinstance(value, dict) and value.keys() == {"value"}:
            value = value["value"]
        try:
            return conform(value, self._schema)
        except Mismatch as error:
            raise ValueError(str(error)) from None


def shape_of(schema: Json) -> Shape:
    return _cached(encode(schema))


@lru_cache(256)
def _cached(schema: bytes) -> Shape:
    return Shape(decode(schema))


def _json_in(text: str) -> Any:
    """The whole text, or its one fenced block. With several, which is the answer would be a guess."""
    with suppress(ValueError):
        return parse(text)
    parts = _FENCE.split(text)
    return parse(parts[1] if len(parts) == 3 else text)


def _wrap(schema: Json) -> Json:
    inner = _repoint(schema)
    shared = {name: inner.pop(name) for name in ("$schema", *_DEFINITIONS) if name in inner}
    return {"type": "object", "properties": {"value": inner}, "required": ["value"], **shared}


def _repoint(part: Any) -> Any:
    """References from the root must follow it down into the wrapper."""
    if isinstance(part, list):
        return [_repoint(item) for item in part]
    if not isinstance(part, dict):
        return part
    moved = {name: _repoint(item) for name, item in part.items()}
    if isinstance(target := part.get("$ref"), str) and re.match(r"#($|/(?!\$defs/|definitions/))", target):
        moved["$ref"] = f"#/properties/value{target[1:]}"
    return moved


class _NotStrict(Exception):
    pass


def _strict(schema: Any, depth: int) -> Json:
    """The schema in OpenAI's strict subset. Whatever fits the result conforms to the original."""
    if not isinstance(schema, dict) or depth > _STRICT_DEPTH:
        raise _NotStrict
    strict = {name: part for name, part in schema.items() if name not in ("default", "examples", "$schema")}
    if strict.keys() - _STRICT_KEYWORDS or strict.get("format") not in _STRICT_FORMATS:
        raise _NotStrict
    if "$ref" in strict:
        return {"$ref": strict["$ref"]}
    if "anyOf" in strict:
        strict["anyOf"] = [_strict(option, depth) for option in strict["anyOf"]]
    elif "type" not in strict:
        choices = strict.get("enum") or [strict.get("const")]
        if not all(isinstance(choice, str) for choice in choices):
            raise _NotStrict
        strict["type"] = "string"
    for name in _DEFINITIONS:
        if name in strict:
            strict[name] = {key: _strict(part, depth) for key, part in strict[name].items()}
    if "array" in _types(strict):
        strict["items"] = _strict(strict.get("items"), depth + 1)
    if "object" in _types(strict):
        fields, required = strict.get("properties") or {}, set(strict.get("required", ()))
        if not fields or strict.get("additionalProperties", False) is not False or required - fields.keys():
            raise _NotStrict
        strict["properties"] = {name: _strict(part, depth + 1) for name, part in fields.items()}
        # Strict mode requires every field, so an optional one may be null, which `conform` reads as left out.
        for name, part in strict["properties"].items():
            if name not in required and not _nullable(part):
                strict["properties"][name] = {"anyOf": [part, {"type": "null"}]}
        strict |= {"required": list(fields), "additionalProperties": False}
    return strict


def _types(schema: Json) -> list[str]:
    written = schema.get("type", [])
    return [written] if isinstance(written, str) else list(written)


def _nullable(schema: Json) -> bool:
    return "null" in _types(schema) or any(map(_nullable, schema.get("anyOf", ())))
