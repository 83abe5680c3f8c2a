"""New values as YAML, in the style of a hand-written flow."""

import json
import re
from typing import Any

WIDTH = 100

_WORDS = ("null", "true", "false")
_DURATION = r"\d+(ms|s|m|h|d)|"
_BARE = re.compile(_DURATION + r"[^\W\d](?:[^\s:#{}]|:(?=\S)| (?=[^\s#]))*")
_BARE_INLINE = re.compile(_DURATION + r"[^\W\d](?:[\w./-]| (?=\w))*")


def scalar(value: Any, *, inline: bool) -> str:
    bare = _BARE_INLINE if inline else _BARE
    if isinstance(value, str) and value.isprintable() and value.lower() not in _WORDS and bare.fullmatch(value):
        return value
    # JSON is YAML, except that it leaves some control characters and line breaks unescaped.
    quoted = json.dumps(value, ensure_ascii=False)
    return re.sub("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]", lambda odd: f"\\u{ord(odd[0]):04x}", quoted)


def in_brackets(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{in_brackets(key)}: {in_brackets(part)}" for key, part in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(in_brackets, value)) + "]"
    return scalar(value, inline=True)


def below(value: Any, column: int, *, blocks: bool) -> str:
    """What follows the colon or dash of an entry at this column. `blocks` allows `|` for text of several lines."""
    margin = "\n" + " " * (column + 2)
    if isinstance(value, dict) and value:
        return "".join(margin + entry(key, part, column + 2, blocks=blocks) for key, part in value.items())
    if isinstance(value, list) and value and not _fits_a_line(value, column):
        return "".join(margin + entry(at, part, column + 2, blocks=blocks) for at, part in enumerate(value))
    if isinstance(value, dict | list):
        return " " + in_brackets(value)
    if blocks and isinstance(value, str) and _fits_a_block(value):
        lines = value.removesuffix("\n").split("\n")
        return (" |" if value.endswith("\n") else " |-") + "".join(margin + line if line else "\n" for line in lines)
    return " " + scalar(value, inline=False)


def entry(key: str | int, value: Any, column: int, *, blocks: bool) -> str:
    """A pair, or for a number an item of a list, with no margin before its first line."""
    rest = below(value, column, blocks=blocks)
    return f"- {rest.lstrip()}" if isinstance(key, int) else f"{scalar(key, inline=False)}:{rest}"


def _fits_a_line(items: list[Any], column: int) -> bool:
    return not any(isinstance(item, dict) for item in items) and column + len(in_brackets(items)) < WIDTH


def _fits_a_block(text: str) -> bool:
    body = text.removesuffix("\n")
    return "\n" in text and body != "" and body == body.strip() and body.replace("\n", "").isprintable()
