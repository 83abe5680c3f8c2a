"""The type language: `string`, `[T]`, `{field: T}`, `T?`, or JSON Schema."""

import json
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import AfterValidator

from perdure.core.types.conform import Mismatch, conform, validator
from perdure.core.types.schema import ANY, Schema, array_of, object_of, optional, options
from perdure.errors import suggest

MAX_NESTING = 32
_WORDS = ("string", "number", "integer", "boolean", "any", "object", "array")
_OTHER_WORDS = {"str": "string", "text": "string", "int": "integer", "float": "number", "bool": "boolean"} | {
    "list": "[string]",
    "dict": "object",
}
_COMBINING = {"anyOf", "oneOf", "allOf", "enum"}
_COMMON = _COMBINING | {"type", "title", "description", "default", "examples", "const", "not", "if", "then", "else"}
_COMMON |= {"$schema", "$id", "$ref", "$defs", "$comment", "definitions", "deprecated", "readOnly", "writeOnly"}
_NUMERIC = {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "format"}
_KEYWORDS = {
    "string": {"minLength", "maxLength", "pattern", "format", "contentEncoding", "contentMediaType"},
    "number": _NUMERIC,
    "integer": _NUMERIC,
    "boolean": set(),
    "null": set(),
    "array": {"items", "prefixItems", "minItems", "maxItems", "uniqueItems", "contains", "minContains", "maxContains"}
    | {"unevaluatedItems"},
    "object": {"properties", "required", "additionalProperties", "patternProperties", "propertyNames"}
    | {"minProperties", "maxProperties", "dependentRequired", "dependentSchemas", "unevaluatedProperties"},
}


def to_schema(written: Any) -> Schema:
    """Raises ValueError, naming the place and a fix."""
    if isinstance(written, dict) and _is_json_schema(written):
        return _checked(written, ())
    shared: Schema = {}
    return _read(written, (), shared) | shared


def fields_schema(written: Mapping[str, Any]) -> Schema:
    """A mapping that is known to hold fields, even if one is called `type`."""
    shared: Schema = {}
    return _fields(written, (), shared) | shared


def _kept(written: Any) -> Any:
    to_schema(written)
    return written


TypeSpec = Annotated[Any, AfterValidator(_kept)]


def _wrong(place: tuple[str, ...], cause: str) -> ValueError:
    return ValueError(f"in field '{'.'.join(place)}', {cause}" if place else cause)


def _keywords(written: dict[str, Any]) -> set[str] | None:
    """The keywords that go with the mapping's `type`, if that is a JSON Schema type."""
    kinds = written["type"] if isinstance(written.get("type"), list) else [written.get("type")]
    if kinds and all(isinstance(kind, str) and kind in _KEYWORDS for kind in kinds):
        return _COMMON.union(*(_KEYWORDS[str(kind)] for kind in kinds))
    return None


def _is_json_schema(written: dict[str, Any]) -> bool:
    if "type" not in written:
        combines = "$ref" in written or any(isinstance(written.get(key), list) for key in _COMBINING)
        return combines and written.keys() <= _COMMON
    return written.keys() <= (_keywords(written) or set())


def _read(written: Any, place: tuple[str, ...], shared: Schema) -> Schema:
    if len(place) > MAX_NESTING:
        raise _wrong(place[:3], f"the type is nested more than {MAX_NESTING} deep")
    if isinstance(written, str):
        word = written.strip()
        if word.endswith("?"):
            return optional(_read(word.rstrip("? "), place, shared)) or {"default": None}
        if word.startswith("[") and word.endswith("]"):
            return array_of(_read(word[1:-1], (*place, "[]"), shared))
        if word in _WORDS:
            return ANY if word == "any" else {"type": word}
        hint = f"Did you mean '{_OTHER_WORDS[word]}'?" if word in _OTHER_WORDS else suggest(word[:40].lower(), _WORDS)
        raise _wrong(place, f"'{word[:40]}' is not a type. {hint}")
    if isinstance(written, list):
        if len(written) != 1:
            raise _wrong(place, "a list type holds one type, as in [string]. For choices: {type: string, enum: [a, b]}")
        return array_of(_read(written[0], (*place, "[]"), shared))
    if not isinstance(written, dict):
        shown = "nothing" if written is None else str(written)[:40]
        raise _wrong(place, f"expected a type, got {shown}. For a default, write {{type: integer, default: 3}}")
    if _is_json_schema(written):
        return _embed(_checked(written, place), place, shared)
    try:
        return _fields(written, place, shared)
    except ValueError as error:
        keywords = _keywords(written)
        if keywords is None:
            raise
        stray = next(str(key) for key in written if key not in keywords)
        hint = suggest(stray, sorted(keywords))
        raise ValueError(f"{error}. If this is JSON Schema, '{stray}' is not one of its keywords. {hint}") from None


def _fields(written: Mapping[str, Any], place: tuple[str, ...], shared: Schema) -> Schema:
    fields: dict[str, Schema] = {}
    for key, part in written.items():
        name = str(key).removesuffix("?")
        if name in fields:
            raise _wrong(place, f"the field '{name}' is given twice")
        schema = _read(part, (*place, name), shared)
        fields[name] = schema if name == key else optional(schema) or {"default": None}
    return object_of(fields)


def _embed(schema: Schema, place: tuple[str, ...], shared: Schema) -> Schema:
    """A `$ref` counts from the outermost schema, so definitions move there."""
    if "$id" in schema:
        return schema
    if '"$ref": "#"' in json.dumps(schema):
        raise _wrong(place, "a nested schema can't refer to '#'. Put the repeating part in $defs")
    for section in ("$defs", "definitions"):
        for name, part in schema.get(section, {}).items():
            if shared.setdefault(section, {}).setdefault(name, part) != part:
                raise _wrong(place, f"'{name}' is defined twice, differently. Rename one")
    return {key: part for key, part in schema.items() if key not in ("$defs", "definitions", "$schema")}


def _checked(schema: Schema, place: tuple[str, ...]) -> Schema:
    try:
        validator(schema)
        if schema.get("default") is not None:
            conform(schema["default"], schema)
    except Mismatch as error:
        hint = " For a list, write {type: array, items: {type: string}}" if isinstance(schema["default"], list) else ""
        raise _wrong(place, f"the default does not fit: {error}{hint}") from None
    except ValueError as error:
        where = ".".join(map(str, getattr(error, "instance_path", ())))
        cause = str(error).partition("\n")[0][:200]
        raise _wrong(place, f"the JSON Schema is wrong{f' at {where}' if where else ''}: {cause}") from None
    return optional(schema) if "default" in schema and schema["default"] is None else schema


def describe(schema: Schema) -> str:
    """A schema in the type language, cut short where it is large."""
    return _describe(schema, schema, 0)


def _describe(schema: Any, root: Schema, depth: int) -> str:
    choices = options(schema, root)
    words = list(dict.fromkeys(_describe_one(option, root, depth) for option in choices[:8]))
    if "any" in words:
        return "any"
    if len(words) == 2 and "null" in words and " | " not in (other := words[words[0] == "null"]):
        return f"{other}?"
    return " | ".join(words)


def _describe_one(schema: Schema, root: Schema, depth: int) -> str:
    kind = str(schema.get("type", "any"))
    if "enum" in schema and kind != "null":
        shown = [json.dumps(value, ensure_ascii=False)[:40] for value in schema["enum"][:9] if value is not None]
        return " | ".join(shown[:8] + ["…"] * (len(shown) > 8))
    if kind == "array" and depth < 4:
        return f"[{_describe(schema.get('items'), root, depth + 1)}]"
    if kind == "object" and depth < 3 and "properties" in schema:
        fields = list(schema["properties"].items())
        shown = [f"{name}: {_describe(part, root, depth + 1)}" for name, part in fields[:12]]
        return "{" + ", ".join(shown + ["…"] * (len(fields) > 12)) + "}"
    return kind
