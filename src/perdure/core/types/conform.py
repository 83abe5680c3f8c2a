"""Checking values against schemas."""

import json
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import TYPE_CHECKING, Any

from perdure.core.types.formats import FORMATS
from perdure.core.types.schema import ANY, Schema, array_of, kind_of, options
from perdure.errors import PerdureError, suggest

if TYPE_CHECKING:
    from jsonschema_rs import ValidationError, Validator

MAX_CAUSES = 10
_SHAPE_BYTES = 4000


class Mismatch(PerdureError):
    """A value does not fit its type. `causes` has a sentence for each place."""

    def __init__(self, causes: list[str]) -> None:
        super().__init__("wrong_type", " ".join(causes))
        self.args = (causes,)
        self.causes = causes


def validator(schema: Schema) -> Validator:
    return _compile(json.dumps(schema))


@lru_cache(maxsize=2048)
def _compile(schema: str) -> Validator:
    # Imported late: most flows are checked without it.
    import jsonschema_rs

    return jsonschema_rs.validator_for(
        json.loads(schema), offline=True, mask="the value", validate_formats=True, formats=FORMATS
    )


def conform(value: Any, schema: Schema, *, limit: int = MAX_CAUSES, null_is_absent: bool = True) -> Any:
    """The value with its defaults filled in and its absent optional fields null. The original is not changed.

    `null_is_absent`: a null in a field that may be left out counts as left out, so a conformed value passes again.
    """
    if not schema:
        return value
    check = validator(schema)
    try:
        if not check.is_valid(value):
            if null_is_absent:
                value = _rebuild(value, schema, schema, fill=False)
            errors = islice(check.iter_errors(value), limit + 1)
            causes = list(islice((cause for error in errors for cause in _explain(error, schema)), limit + 1))
            if causes:
                raise Mismatch(causes[:limit] + ["And more."] * (len(causes) > limit))
    except ValueError as error:
        raise Mismatch([f"The value is not plain JSON: {str(error)[:100]}."]) from None
    return _rebuild(value, schema, schema, fill=True)


def _rebuild(value: Any, schema: Any, root: Schema, *, fill: bool) -> Any:
    """Fill in what is absent, or else drop the nulls that stand for it."""
    if not schema or not isinstance(value, dict | list | float):
        return value
    choices = options(schema, root)
    if isinstance(value, float):
        kinds = [choice.get("type") for choice in choices]
        return int(value) if value.is_integer() and "integer" in kinds and "number" not in kinds else value
    fitting = [choice for choice in choices if choice.get("type") == kind_of(value)]
    if len(fitting) > 1:
        shared = {key: root[key] for key in ("$defs", "definitions") if key in root}
        for choice in fitting:
            bare = _rebuild(value, choice, root, fill=False)
            if validator(choice | shared).is_valid(bare):
                return _rebuild(bare, choice, root, fill=True) if fill else bare
    if len(fitting) != 1:
        return value
    if isinstance(value, list):
        items = None if "prefixItems" in fitting[0] else fitting[0].get("items")
        return [_rebuild(item, items, root, fill=fill) for item in value] if items else value
    fields, required = fitting[0].get("properties", {}), fitting[0].get("required", ())
    others = fitting[0].get("additionalProperties")
    rebuilt = {name: _rebuild(part, fields.get(name, others), root, fill=fill) for name, part in value.items()}
    for name, field in fields.items():
        if fill and name not in rebuilt:
            default = field.get("default") if isinstance(field, dict) else None
            rebuilt[name] = json.loads(json.dumps(default)) if isinstance(default, dict | list) else default
            # An empty default of a type that holds itself would be filled for ever.
            if default is not None and "$ref" not in json.dumps(field):
                rebuilt[name] = _rebuild(rebuilt[name], field, root, fill=True)
        elif not fill and name not in required and rebuilt.get(name, ...) is None and _bars_null(field, root):
            del rebuilt[name]
    return rebuilt


def _bars_null(schema: Any, root: Schema) -> bool:
    return all(choice.get("type") not in (None, "null") for choice in options(schema, root))


def _place(path: list[Any]) -> str:
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key[:40]}" for key in path).removeprefix(".")


def _show(value: Any) -> str:
    if isinstance(value, list | dict):
        return "a list" if isinstance(value, list) else "an object"
    if isinstance(value, str):
        return f"the text {json.dumps(value[:40] + '…' * (len(value) > 40), ensure_ascii=False)}"
    return json.dumps(value)[:40]


def _explain(error: ValidationError, root: Schema) -> Iterator[str]:
    path, name = error.instance_path, error.kind.name
    details: dict[str, Any] = error.kind.as_dict()
    subject = f"'{_place(path)}'" if path else "The value"
    if name == "required":
        yield f"'{_place([*path, details['property']])}' is missing."
    elif name == "additionalProperties" and "unexpected" in details:
        holder: Any = root
        for key in error.schema_path[:-1]:
            holder = holder[int(key)] if isinstance(holder, list) else holder.get(str(key), {})
        for key in details["unexpected"]:
            hint = suggest(key[:40], holder.get("properties", ()))
            yield f"'{_place([*path, key])}' is not expected. {hint}".strip()
    elif name == "type":
        kinds = " or ".join(sorted(details["types"], key=lambda kind: (kind == "null", kind)))
        yield f"{subject} should be {kinds}, not {_show(error.instance)}."
    elif name == "enum":
        allowed = json.dumps(details["options"][:20], ensure_ascii=False)[1:-1][:300]
        yield f"{subject} should be one of {allowed}, not {_show(error.instance)}."
    elif branches := getattr(error.kind, "context", None):
        # Where only one alternative is of the right kind, its complaint is the useful one.
        near = [each for each in branches if not any(e.kind.name == "type" and e.instance_path == path for e in each)]
        if len(near) == 1 and near[0]:
            yield from (cause for inner in near[0] for cause in _explain(inner, root))
        else:
            yield f"{subject} is {_show(error.instance)}, which does not fit exactly one of its allowed types."
    else:
        yield f"{subject} {error.message.removeprefix('the value ')[:200]}."


def shape_of(value: Any) -> Schema:
    """A small schema that an edit of the value must fit. Past a few KB, parts keep only their kind."""
    left = _SHAPE_BYTES

    def shape(part: Any, depth: int) -> Schema:
        nonlocal left
        if part is None:
            return ANY
        if isinstance(part, dict) and 0 < len(part) < 100 and depth < 8:
            price = 80 + sum(2 * len(json.dumps(name)) + 24 for name in part)
            if price <= left:
                left -= price
                fields = {name: shape(field, depth + 1) for name, field in part.items()}
                return {"type": "object", "properties": fields, "required": list(part), "additionalProperties": False}
        if isinstance(part, list) and part and depth < 8 and left >= 30:
            left -= 30
            for items in (shape(part[0], depth + 1), shape(part[0], 8)):
                if validator(array_of(items)).is_valid(part):
                    return array_of(items)
        return {"type": "number" if type(part) is int else kind_of(part)}

    return shape(value, 0)
