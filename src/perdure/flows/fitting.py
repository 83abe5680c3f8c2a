"""Comparing types. Only what can't be right is a mistake: whatever is unknown is left to the run."""

from collections.abc import Iterator
from typing import Any

from perdure.core.types import ANY, Schema, describe, union
from perdure.core.types.schema import is_nullable, kind_of, options
from perdure.errors import suggest

MAX_PARTS = 1000
MAX_DEPTH = 30
OPTIONAL_FIX = "Add | default(...), or test it first with 'if'."


def kinds(schema: Schema) -> set[str]:
    """The JSON kinds that a value may have. Whole numbers count as numbers."""
    return {"number" if (kind := option.get("type", "any")) == "integer" else kind for option in options(schema)}


def may_be(schema: Schema, *wanted: str) -> bool:
    return not kinds(schema).isdisjoint((*wanted, "any"))


def without_null(schema: Schema) -> Schema:
    if not is_nullable(schema):
        return schema
    return union(*(option for option in options(schema) if option.get("type") != "null"))


def as_schema(part: Any) -> Schema:
    """JSON Schema also allows true and false where a schema goes."""
    return part if isinstance(part, dict) else ANY


def item_type(schema: Schema) -> Schema:
    """What a loop over the value visits."""
    found = []
    for option in options(without_null(schema)):
        if option.get("type") in ("string", "object"):
            found.append({"type": "string"})
        else:
            found.append(ANY if "prefixItems" in option else as_schema(option.get("items")))
    return union(*found)


def is_closed(option: Schema) -> bool:
    return option.get("additionalProperties") is False and "patternProperties" not in option


def closed(schema: Any) -> Any:
    """A tool's result has the fields that its type lists and no others, though its schema does not say so."""
    if not isinstance(schema, dict):
        return schema
    inner = {key: closed(schema[key]) for key in ("items", "additionalProperties") if key in schema}
    inner |= {key: list(map(closed, schema[key])) for key in ("anyOf", "oneOf") if key in schema}
    if "properties" in schema:
        inner.setdefault("additionalProperties", False)
        inner["properties"] = {name: closed(part) for name, part in schema["properties"].items()}
    return schema | inner


def literal_type(value: Any) -> Schema:
    """A written 3 says that a number goes here, not that it is whole."""
    return {"type": "number" if type(value) is int else kind_of(value)}


def is_exact(schema: Any) -> bool:
    """Whether the kind of every part is known."""
    if not isinstance(schema, dict) or "$ref" in schema:
        return False
    for option in options(schema):
        fields = option.get("properties", {}).values()
        if "type" not in option or option.keys() & {"$ref", "$defs"}:
            return False
        if option["type"] == "array" and not is_exact(option.get("items")):
            return False
        if option["type"] == "object" and not (is_closed(option) and all(map(is_exact, fields))):
            return False
    return True


def bounded(schema: Schema) -> Schema:
    """The type, or `any` where values built from values have made it huge."""
    level: list[Any] = [schema]
    count = 0
    for _ in range(MAX_DEPTH):
        below = []
        for part in filter(None, map(as_schema, level)):
            below += [*part.get("properties", {}).values(), *part.get("anyOf", ()), *filter(None, [part.get("items")])]
            if count + len(below) > MAX_PARTS:
                return ANY
        if not below:
            return schema
        level, count = below, count + len(below)
    return ANY


def misfits(got: Schema, wanted: Schema, name: str) -> Iterator[tuple[str, str, str]]:
    """The code, message and fix of each way in which a value of one type can't serve as the other."""
    if "any" in kinds(got) | kinds(wanted):
        return
    if is_nullable(got) and kinds(got) != {"null"}:
        if not is_nullable(wanted):
            yield "maybe_null", f"'{name}' must be {describe(wanted)}, but it may be null.", OPTIONAL_FIX
        got = without_null(got)
    attempts = [
        list(_inside(one, other, name))
        for one in options(got)[:20]
        for other in options(wanted)[:20]
        if kinds(one) == kinds(other)
    ]
    if not attempts:
        yield wrong_type(got, wanted, name)
    elif all(attempts) and len(options(got)) <= 20 and len(options(wanted)) <= 20:
        yield from min(attempts, key=len)


def wrong_type(got: Schema, wanted: Schema, name: str) -> tuple[str, str, str]:
    fix = ""
    if may_be(wanted, "string"):
        fix = "Convert it with | string."
    elif kinds(got) == {"string"}:
        convert = "| int or | float" if may_be(wanted, "number") else "| fromjson"
        fix = f"Only a value that is exactly one {{{{ }}}} keeps its type. Text is converted with {convert}."
    return "wrong_type", f"'{name}' must be {describe(wanted)}, but it is {describe(got)}.", fix


def _inside(got: Schema, wanted: Schema, name: str) -> Iterator[tuple[str, str, str]]:
    if "enum" in got and "enum" in wanted and not any(value in wanted["enum"] for value in got["enum"]):
        yield "wrong_type", f"'{name}' must be {describe(wanted)}, but it is {describe(got)}.", ""
    elif got.get("type") == "array":
        yield from misfits(item_type(got), item_type(wanted), f"{name}[]")
    elif got.get("type") == "object":
        have, want = got.get("properties", {}), wanted.get("properties", {})
        for field in wanted.get("required", ()) if is_closed(got) else ():
            if field not in have:
                yield "missing_field", f"'{name}' lacks '{field}'.", ""
        for field, part in have.items():
            if field in want:
                yield from misfits(as_schema(part), as_schema(want[field]), f"{name}.{field}")
            elif is_closed(wanted):
                yield "unknown_field", f"'{name}' takes no '{field}'.", suggest(field, want)
