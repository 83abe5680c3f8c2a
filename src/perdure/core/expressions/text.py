"""Filters and methods on text. Each takes the meter first."""

import json
import re
from collections.abc import Callable
from string import Formatter
from typing import Any

from jinja2 import Environment, filters
from pydantic_core import from_json

from perdure.core.expressions.meter import ITEM, STEP, Meter
from perdure.core.expressions.values import formattable, items_of, kind, percent_format
from perdure.core.plain import MAX_DEPTH, to_plain

_JINJA = Environment()
_LINE_ENDS = "\n\r\v\f\x1c\x1d\x1e\x85\u2028\u2029"


def _priced(function: Callable[[str], Any], price: int) -> Callable[..., Any]:
    def apply(meter: Meter, value: Any) -> Any:
        text = meter.text(value)
        meter.spend(price * len(text))
        return function(text)

    return apply


def _replace(meter: Meter, value: Any, old: Any, new: Any, count: int = -1) -> str:
    text, old, new = meter.text(value), meter.text(old), meter.text(new)
    meter.spend(len(text))
    found = text.count(old) if count < 0 else min(count, text.count(old))
    meter.spend(4 * found)
    meter.allot(len(text) + found * (len(new) - len(old)))
    return text.replace(old, new, count)


def _strip(function: Callable[[str, str | None], str]) -> Callable[..., str]:
    def apply(meter: Meter, value: Any, chars: str | None = None) -> str:
        text = meter.text(value)
        meter.spend(len(text) * (1 + len(chars or "") // 8))
        return function(text, chars)

    return apply


def _split(function: Callable[[str, str | None, int], list[str]]) -> Callable[..., list[str]]:
    def apply(meter: Meter, value: Any, sep: str | None = None, maxsplit: int = -1) -> list[str]:
        text = meter.text(value)
        meter.spend(len(text) * (1 + len(sep or "") // 8))
        # Stop at what the fuel can pay for; a split that is cut short then overdraws it.
        affordable = meter.left // ITEM + 1
        pieces = function(text, sep, affordable if maxsplit < 0 else min(maxsplit, affordable))
        meter.spend(ITEM * len(pieces))
        return pieces

    return apply


def _splitlines(meter: Meter, value: Any) -> list[str]:
    text = meter.text(value)
    meter.spend(2 * len(text))
    meter.spend(ITEM * sum(map(text.count, _LINE_ENDS)))
    return text.splitlines()


def _search(name: str) -> Callable[..., Any]:
    def apply(meter: Meter, value: str, part: Any) -> Any:
        size = meter.weigh(part)
        meter.spend(0 if name.endswith("with") else len(value) * (1 + size // 8 if name == "rfind" else 1))
        return getattr(value, name)(tuple(part) if isinstance(part, list) else part)

    return apply


def _pad(name: str) -> Callable[..., Any]:
    def apply(meter: Meter, value: Any, width: int = 80, *fill: str) -> Any:
        text = meter.text(value)
        meter.allot(max(len(text), width))
        return getattr(text, name)(width, *fill)

    return apply


def _truncate(
    meter: Meter, value: Any, length: int = 255, killwords: bool = False, end: str = "...", leeway: int = 5
) -> str:
    text = meter.text(value)
    if length < len(end) or leeway < 0:
        raise ValueError(f"truncate needs a length of at least {len(end)}, and a leeway of at least 0")
    meter.spend(min(len(text), length))
    return filters.do_truncate(_JINJA, text, length, killwords, end, leeway)


def _indent(meter: Meter, value: Any, width: int | str = 4, first: bool = False, blank: bool = False) -> str:
    text = meter.text(value)
    lines = len(_splitlines(meter, text)) + 1
    meter.allot(len(text) + lines * (len(width) if isinstance(width, str) else max(width, 0)))
    return filters.do_indent(text, width, first, blank)


def _wordwrap(meter: Meter, value: Any, width: int = 79, break_long_words: bool = True) -> str:
    text = meter.text(value)
    meter.spend(STEP * len(text))
    # Breaking a long word copies its rest for each line.
    meter.spend(sum(len(word) ** 2 for word in text.split(" ")) // max(int(width), 1) // 16)
    return filters.do_wordwrap(_JINJA, text, width, break_long_words)


def _striptags(meter: Meter, value: Any) -> str:
    text = meter.text(value)
    # The library copies the rest of the text for each tag.
    meter.spend(len(text) * (ITEM + text.count("<") // 64))
    return filters.do_striptags(text)


def _urlencode(meter: Meter, value: Any) -> str:
    meter.spend(ITEM * meter.weigh(value))
    if isinstance(value, dict | list):
        return filters.do_urlencode([(meter.text(key), meter.text(part)) for key, part in dict(value).items()])
    return filters.do_urlencode(meter.text(value)).replace("/", "%2F")


def _tojson(meter: Meter, value: Any, indent: int | None = None) -> str:
    size = meter.weigh(value)
    if indent is not None:
        if not isinstance(indent, int) or not 0 <= indent <= 8:
            raise ValueError("tojson takes an indent from 0 to 8")
        meter.spend(size * (2 + indent * MAX_DEPTH // 200))
    return json.dumps(value, ensure_ascii=False, indent=indent)


def _fromjson(meter: Meter, value: Any) -> Any:
    if not isinstance(value, str):
        raise ValueError(f"fromjson needs text, got {kind(value)}")
    meter.spend(2 * len(value))
    meter.spend(2 * ITEM * sum(map(value.count, ",[{")))
    try:
        return to_plain(from_json(value, allow_inf_nan=False))
    except ValueError as error:
        raise ValueError(f"the text is not JSON: {error}") from None


def _percent(meter: Meter, value: Any, /, *values: Any, **named: Any) -> str:
    return percent_format(meter, meter.text(value), named or list(values))


class _Braces(Formatter):
    """`'{:.2f}'.format(x)`, with no way into attributes."""

    def __init__(self, meter: Meter) -> None:
        self.meter = meter

    def get_field(self, field_name: str, args: Any, kwargs: Any) -> Any:
        if not re.fullmatch(r"\w+", field_name):
            raise ValueError("a format's placeholder is a plain name or number")
        return formattable(self.meter, super().get_field(field_name, args, kwargs)[0]), field_name

    def format_field(self, value: Any, format_spec: str) -> Any:
        self.meter.allot(STEP + len(str(value)) + sum(map(int, re.findall(r"\d+", format_spec))))
        if format_spec.endswith("n") and not isinstance(value, str):
            raise ValueError("the format 'n' depends on the machine. Use ',' to group digits")
        return format(value, format_spec)


def _braces(meter: Meter, value: str, /, *values: Any, **named: Any) -> str:
    meter.spend(ITEM * len(value))
    return _Braces(meter).vformat(value, values, named)


def _join(meter: Meter, value: str, parts: Any) -> str:
    return meter.join([meter.text(part) for part in items_of(meter, parts)], value)


_SHARED: dict[str, Callable[..., Any]] = {
    "lower": _priced(str.lower, 1),
    "upper": _priced(str.upper, 1),
    "capitalize": _priced(str.capitalize, 2),
    "replace": _replace,
    "split": _split(str.split),
    "splitlines": _splitlines,
    "center": _pad("center"),
}
_ESCAPE = _priced(lambda text: str(filters.do_forceescape(text)), 5)

TEXT_FILTERS: dict[str, Callable[..., Any]] = {
    **_SHARED,
    "string": _priced(str, 0),
    "safe": _priced(str, 0),
    "title": _priced(filters.do_title, 2 * ITEM),
    "trim": _strip(str.strip),
    "truncate": _truncate,
    "indent": _indent,
    "wordwrap": _wordwrap,
    "wordcount": _priced(filters.do_wordcount, ITEM // 2),
    "striptags": _striptags,
    "escape": _ESCAPE,
    "e": _ESCAPE,
    "urlencode": _urlencode,
    "format": _percent,
    "tojson": _tojson,
    "fromjson": _fromjson,
}

TEXT_METHODS: dict[str, Callable[..., Any]] = {
    **_SHARED,
    **{name: _priced(getattr(str, name), 2) for name in ("title", "casefold", "isdigit", "isalpha", "isalnum")},
    **{name: _priced(getattr(str, name), 2) for name in ("isspace", "islower", "isupper")},
    **{name: _strip(getattr(str, name)) for name in ("strip", "lstrip", "rstrip")},
    **{name: _search(name) for name in ("startswith", "endswith", "find", "rfind", "count")},
    **{name: _search(name) for name in ("removeprefix", "removesuffix")},
    **{name: _pad(name) for name in ("ljust", "rjust", "zfill")},
    "rsplit": _split(str.rsplit),
    "format": _braces,
    "join": _join,
}
