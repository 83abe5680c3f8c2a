"""A run's inputs, as programs pass them, as people type them and as files hold them."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

from perdure.core.flow import Flow
from perdure.core.plain import MAX_BYTES, MAX_DEPTH, to_plain
from perdure.core.types import ANY, Mismatch, Schema, conform, describe, union
from perdure.core.types.schema import kind_of, options
from perdure.errors import InvalidError, PerdureError, suggest
from perdure.flows.fitting import as_schema, is_closed, kinds

_MAX_CAUSES = 100
_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_BOOLEANS = {"true": True, "yes": True, "false": False, "no": False}
_HINTS = {
    "'": "Use double quotes.",
    "“": "Use straight quotes.",
    "/": "JSON has no comments.",
    "#": "JSON has no comments.",
    "`": "Remove the Markdown fence.",
    "\u00a0": "Use plain spaces.",
}


def _invalid(message: str) -> InvalidError:
    return InvalidError("invalid_input", message)


def check_inputs(flow: Flow, inputs: Mapping[str, Any] | None) -> dict[str, Any]:
    """The inputs as plain JSON, with defaults filled in. The error names every one that is wrong."""
    if not isinstance(inputs, Mapping | None):
        raise _invalid(f"The inputs of '{flow.name}' must be a mapping of names to values.")
    try:
        plain = to_plain(dict(inputs or {}))
    except PerdureError as error:
        causes = [f"'{name}': {cause}" for name, value in (inputs or {}).items() if (cause := _not_plain(value))]
        raise _wrong_inputs(flow, causes or [error.message]) from None
    try:
        checked: dict[str, Any] = conform(plain, flow.input_schema, limit=_MAX_CAUSES)
    except Mismatch as error:
        raise _wrong_inputs(flow, error.causes) from None
    return checked


def _not_plain(value: Any) -> str | None:
    try:
        to_plain([value])
    except PerdureError as error:
        return error.message
    return None


def _wrong_inputs(flow: Flow, causes: list[str]) -> InvalidError:
    return _invalid(
        "\n  ".join([f"Wrong inputs for '{flow.name}', which takes {describe(flow.input_schema)}:", *causes])
    )


def parse_assignments(pairs: Sequence[str], schema: Schema) -> dict[str, Any]:
    """Read `name=value` pairs, each as its declared type. A dotted name reaches into an object."""
    values: dict[str, Any] = {}
    given: list[list[str]] = []
    causes = []
    for pair in pairs:
        name, sign, text = pair.partition("=")
        try:
            if not sign or not name.strip():
                raise ValueError("write it as name=value")
            path, wanted = _locate(name.strip(), schema)
            if any(path[: len(other)] == other[: len(path)] for other in given):
                raise ValueError("it is given twice. For a list, write JSON, as in [1, 2]")
            given.append(path)
            holder = values
            for key in path[:-1]:
                holder = holder.setdefault(key, {})
            holder[path[-1]] = _read_as(text, wanted)
        except ValueError as error:
            causes.append(f"'{name[:60]}': {error}".rstrip(".") + "." * (not str(error).endswith("?")))
    if causes:
        raise _invalid("\n".join(causes))
    return values


def _locate(name: str, root: Schema) -> tuple[list[str], Schema]:
    if name.count(".") > MAX_DEPTH:
        raise ValueError(f"it is nested more than {MAX_DEPTH} deep")
    path: list[str] = []
    schema = root
    while True:
        holders = [option for option in options(schema, root) if option.get("type") in ("object", None)]
        if not holders:
            raise ValueError(f"'{'.'.join(path)}' is {describe(schema)}, which has no fields. Give its whole value")
        fields = {key: as_schema(part) for holder in holders for key, part in holder.get("properties", {}).items()}
        # A field may have a dot in its own name.
        key, dot, name = (name, "", "") if name in fields else name.partition(".")
        if not key or (key not in fields and all(map(is_closed, holders))):
            raise ValueError(f"there is no '{key[:60]}'. {suggest(key, fields)}".strip())
        path.append(key)
        schema = fields.get(key, as_schema(holders[0].get("additionalProperties")) if len(holders) == 1 else ANY)
        if not dot:
            return path, union(*options(schema, root))


def _read_as(text: str, wanted: Schema) -> Any:
    allowed, word = kinds(wanted), text.strip()
    if allowed <= {"string", "null"}:
        return None if "null" in allowed and text == "null" else text
    if allowed & {"any", "string"}:
        try:
            value = _parse_json(text)
        except ValueError:
            return text
        # A number that would be written back differently, such as 1.10 or 1e3, may be an id or a version.
        exact = not isinstance(value, int | float) or json.dumps(value) == text or "any" not in allowed
        return value if exact and allowed & {"any", *kinds({"type": kind_of(value)})} else text
    if "null" in allowed and word in ("", "null"):
        return None
    if "boolean" in allowed and word.lower() in _BOOLEANS:
        return _BOOLEANS[word.lower()]
    if "number" in allowed and _NUMBER.fullmatch(word) and math.isfinite(float(word)):
        return int(word) if word.lstrip("+-").isdigit() else float(word)
    if allowed & {"array", "object"}:
        try:
            return _parse_json(text)
        except ValueError as error:
            example = '["a", "b"]' if "array" in allowed else '{"a": 1}'
            raise ValueError(f"write {describe(wanted)} as JSON, as in '{example}' ({error})") from None
    fix = "Write digits with a dot for decimals and no separators, as in 1234.5" if "number" in allowed else ""
    raise ValueError(f"'{text[:40]}' is not {describe(wanted)}. {fix or 'Write true or false'}")


def read_input_file(path: str | Path) -> dict[str, Any]:
    """One JSON object. Whatever could be read in two ways is refused."""
    try:
        with Path(path).open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise ValueError(f"the file is larger than the limit of {MAX_BYTES // 2**20} MiB")
        inputs = _parse_json(content)
    except OSError as error:
        raise _invalid(f"{path}: the file can't be read: {error.strerror}.") from None
    except json.JSONDecodeError as error:
        hint = _HINTS.get(error.doc[error.pos : error.pos + 1], "") if error.msg.startswith("Expecting") else ""
        cause = (
            f"{error.msg.removesuffix(' at').removesuffix(' starting')}. {hint}"
            if error.doc.strip()
            else "It is empty."
        )
        raise _invalid(f"{path}:{error.lineno}:{error.colno}: not valid JSON. {cause}".strip()) from None
    except UnicodeDecodeError:
        raise _invalid(f"{path}: the file is not UTF-8. Save it as UTF-8.") from None
    except ValueError as error:
        raise _invalid(f"{path}: {str(error).rstrip('.')}.") from None
    if not isinstance(inputs, dict):
        raise _invalid(f'{path}: the file must hold one JSON object, as in {{"name": "value"}}.')
    return inputs


class _Doubtful(Exception):
    """JSON that parses, but not to one clear value."""


def _parse_json(content: str | bytes) -> Any:
    def refuse(word: str) -> NoReturn:
        raise _Doubtful

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        fields = dict(pairs)
        return fields if len(fields) == len(pairs) else refuse("")

    try:
        return to_plain(json.loads(content, object_pairs_hook=unique, parse_constant=refuse))
    except _Doubtful:
        raise _doubt(content if isinstance(content, str) else content.decode(json.detect_encoding(content))) from None
    except RecursionError:
        raise ValueError(f"it is nested more than {MAX_DEPTH} deep") from None
    except PerdureError as error:
        raise ValueError(error.message) from None


def _doubt(text: str) -> ValueError:
    """Find the place of a repeated key or a NaN, which the parser's hooks are not told."""
    objects: list[set[str]] = []
    for token in re.finditer(r'("(?:[^"\\]++|\\.)*+")(\s*:)?|[{}]|NaN|-?Infinity', text):
        if token[0] == "{":
            objects.append(set())
        elif token[0] == "}":
            objects.pop()
        elif not token[1]:
            return json.JSONDecodeError(f"{token[0]} is not a number that JSON has", text, token.start())
        elif token[2] and (key := json.loads(token[1])) in objects[-1]:
            return json.JSONDecodeError(f"The key '{key[:60]}' is given twice", text, token.start())
        elif token[2]:
            objects[-1].add(key)
    return ValueError("a key is given twice")
