"""Building JSON Schemas, and taking them apart. A schema is never changed once built."""

from collections.abc import Mapping
from typing import Any

Schema = dict[str, Any]

ANY: Schema = {}
STRING: Schema = {"type": "string"}
NUMBER: Schema = {"type": "number"}
INTEGER: Schema = {"type": "integer"}
BOOLEAN: Schema = {"type": "boolean"}
NULL: Schema = {"type": "null"}

_KINDS = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}


def kind_of(value: Any) -> str:
    return _KINDS.get(type(value), "null")


def array_of(item: Schema) -> Schema:
    return {"type": "array", "items": item}


def object_of(fields: Mapping[str, Schema]) -> Schema:
    """A closed object. A field may be left out if it is optional or has a default."""
    required = [name for name, field in fields.items() if "default" not in field and not is_nullable(field)]
    return {"type": "object", "properties": dict(fields), "required": required, "additionalProperties": False}


def optional(schema: Schema) -> Schema:
    if not schema or is_nullable(schema):
        return schema
    if isinstance(schema.get("type"), str) and not schema.keys() & {"enum", "const", "anyOf", "oneOf", "allOf", "$ref"}:
        return {**schema, "type": [schema["type"], "null"]}
    return {"anyOf": [schema, NULL], **{key: schema[key] for key in ("default", "description") if key in schema}}


def union(*schemas: Schema) -> Schema:
    distinct: list[Schema] = []
    for schema in schemas:
        for option in schema["anyOf"] if schema.keys() == {"anyOf"} else [schema]:
            if option not in distinct:
                distinct.append(option)
    if not distinct or ANY in distinct:
        return ANY
    if len(distinct) == 2 and NULL in distinct:
        return optional(distinct[distinct[0] == NULL])
    return distinct[0] if len(distinct) == 1 else {"anyOf": distinct}


def is_nullable(schema: Schema) -> bool:
    """Whether null is named. `any` admits null without naming it."""
    return any(option.get("type") == "null" for option in options(schema))


def options(schema: Any, root: Schema | None = None, depth: int = 0) -> list[Schema]:
    """The alternatives that a schema allows, each with one `type`, or with none where that is unknown."""
    if not isinstance(schema, dict) or depth > 8:
        return [ANY]
    kinds = schema.get("type")
    if isinstance(kinds, str):
        return [schema]
    if isinstance(kinds, list):
        return [{**schema, "type": kind} for kind in kinds]
    if "$ref" in schema:
        return options(follow(schema["$ref"], root or schema), root or schema, depth + 1)
    if parts := schema.get("anyOf") or schema.get("oneOf") or (len(schema.get("allOf", ())) == 1 and schema["allOf"]):
        return [option for part in parts for option in options(part, root or schema, depth + 1)]
    if values := [schema["const"]] if "const" in schema else schema.get("enum"):
        return [{**schema, "type": kind} for kind in dict.fromkeys(map(kind_of, values))]
    return [ANY]


def follow(reference: Any, root: Schema) -> Any:
    """What a local `$ref` points at; `any` for every other."""
    if not isinstance(reference, str) or not (reference == "#" or reference.startswith("#/")):
        return ANY
    found: Any = root
    for key in reference.split("/")[1:]:
        found = found.get(key.replace("~1", "/").replace("~0", "~"), ANY) if isinstance(found, dict) else ANY
    return found
