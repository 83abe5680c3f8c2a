"""Every filter, test, method and function that an expression may name. Each takes the meter first."""

import json
import math
from collections.abc import Callable
from itertools import groupby
from typing import Any

from jinja2 import filters

from perdure.core.expressions.meter import ITEM, STEP, Meter
from perdure.core.expressions.text import TEXT_FILTERS, TEXT_METHODS
from perdure.core.expressions.values import (
    Missing,
    as_key,
    calculate,
    child,
    compare,
    is_defined,
    items_of,
    kind,
    need,
    number,
)
from perdure.errors import suggest

Function = Callable[..., Any]
_UNSET: Any = object()


def find(table: dict[str, Function], noun: str, name: Any) -> Function:
    if not isinstance(name, str) or name not in table:
        raise ValueError(f"there is no {noun} '{str(name)[:60]}'. {suggest(str(name)[:60], table)}")
    return table[name]


def _pluck(meter: Meter, value: Any, attribute: Any) -> list[Any]:
    """Each item, or what a dotted path finds in it, which may be Missing."""
    found = items_of(meter, value)
    for part in [] if attribute is None else TEXT_METHODS["split"](meter, attribute, "."):
        key = int(part) if part.isdecimal() else part
        found = [child(meter, item, key) for item in items_of(meter, found, STEP // 2)]
    return found


def _keys(meter: Meter, value: Any, attribute: Any, case_sensitive: bool) -> list[Any]:
    keys = [need(key) for key in _pluck(meter, value, attribute)]
    meter.spend(2 * meter.weigh(keys))
    return keys if case_sensitive else [key.lower() if isinstance(key, str) else key for key in keys]


def _sort(meter: Meter, value: Any, reverse: bool = False, case_sensitive: bool = False, attribute: Any = None) -> Any:
    items = items_of(meter, value)
    for name in reversed(attribute.split(",", 16)) if isinstance(attribute, str) else [attribute]:
        keys = _keys(meter, items, name, case_sensitive)
        meter.spend(ITEM // 2 * len(keys) * len(keys).bit_length())
        items = [items[at] for at in sorted(range(len(keys)), key=keys.__getitem__, reverse=bool(reverse))]
    return items


def _unique(meter: Meter, value: Any, case_sensitive: bool = False, attribute: Any = None) -> list[Any]:
    first: dict[Any, Any] = {}
    for key, item in zip(_keys(meter, value, attribute, case_sensitive), items_of(meter, value), strict=True):
        if isinstance(key, list | dict):
            meter.spend(4 * STEP)
            key = (json.dumps(key, sort_keys=True),)
        elif not isinstance(key, str):
            # As text, since numbers can be chosen to share one hash.
            key = (str(int(key) if isinstance(key, float) and key.is_integer() else key),)
        first.setdefault(key, item)
    return list(first.values())


def _groupby(meter: Meter, value: Any, attribute: Any, case_sensitive: bool = False) -> list[Any]:
    items = _sort(meter, value, False, case_sensitive, attribute)
    keys, shown = _keys(meter, items, attribute, case_sensitive), _pluck(meter, items, attribute)
    groups = [list(group) for _, group in groupby(range(len(items)), keys.__getitem__)]
    return [[shown[group[0]], [items[at] for at in group]] for group in groups]


def _extreme(choose: Function) -> Function:
    def apply(meter: Meter, value: Any, case_sensitive: bool = False, attribute: Any = None) -> Any:
        items, keys = items_of(meter, value), _keys(meter, value, attribute, case_sensitive)
        return items[choose(range(len(keys)), key=keys.__getitem__)] if keys else Missing([], 0)

    return apply


def _map(meter: Meter, value: Any, /, *args: Any, **named: Any) -> list[Any]:
    if args:
        apply = find(FILTERS, "filter", args[0])
        return [need(apply(meter, item, *args[1:], **named)) for item in items_of(meter, value, 2 * STEP)]
    if "attribute" not in named or named.keys() - {"attribute", "default"}:
        raise ValueError("map takes a filter's name, or attribute= and perhaps default=")
    found = _pluck(meter, value, named["attribute"])
    return [named["default"] if "default" in named and not is_defined(item) else need(item) for item in found]


def _select_by(keep: bool) -> Function:
    def apply(meter: Meter, value: Any, attribute: Any, test: str | None = None, *args: Any) -> list[Any]:
        check = (lambda _, item: bool(item)) if test is None else find(TESTS, "test", test)
        pairs = zip(items_of(meter, value, 2 * STEP), _pluck(meter, value, attribute), strict=True)
        return [item for item, key in pairs if check(meter, key if test in SOFT_TESTS else need(key), *args) == keep]

    return apply


def _select(keep: bool) -> Function:
    return lambda meter, value, test=None, *args: _select_by(keep)(meter, value, None, test, *args)


def _sum(meter: Meter, value: Any, attribute: Any = None, start: Any = 0) -> Any:
    # Python's own `sum` rounds differently from one version to the next.
    for item in items_of(meter, _pluck(meter, value, attribute), STEP):
        start = calculate(meter, "+", start, need(item))
    return start


def _join(meter: Meter, value: Any, d: Any = "", attribute: Any = None) -> str:
    return meter.join([meter.text(need(item)) for item in _pluck(meter, value, attribute)], meter.text(d))


def _length(meter: Meter, value: Any) -> int:
    if not isinstance(value, str | list | dict):
        raise ValueError(f"{kind(value)} has no length")
    return len(value)


def _end(index: int) -> Function:
    return lambda meter, value: child(meter, items_of(meter, value) if isinstance(value, dict) else value, index)


def _reverse(meter: Meter, value: Any) -> Any:
    if isinstance(value, str):
        meter.spend(len(value))
        return value[::-1]
    return items_of(meter, value)[::-1]


def _batch(meter: Meter, value: Any, linecount: int, fill_with: Any = None) -> list[Any]:
    if linecount < 1:
        raise ValueError("a batch holds at least one item")
    meter.spend(0 if fill_with is None else ITEM * linecount)
    return list(filters.do_batch(items_of(meter, value), linecount, fill_with))


def _flatten(meter: Meter, value: Any, levels: int = 1) -> list[Any]:
    items = items_of(meter, value)
    while levels > 0 and any(isinstance(item, list) for item in items):
        meter.spend(STEP)
        items = [part for item in items for part in items_of(meter, item if isinstance(item, list) else [item], STEP)]
        levels -= 1
    return items


def _zip(meter: Meter, *lists: Any) -> list[Any]:
    return [list(row) for row in zip(*(items_of(meter, each) for each in lists), strict=False)]


def _object(meter: Meter, value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError(f"expected an object, got {kind(value)}")
    meter.spend(ITEM * len(value))
    return value


def _items(meter: Meter, value: Any) -> list[Any]:
    return [list(pair) for pair in _object(meter, value).items()]


def _dict(meter: Meter, value: Any = (), /, **named: Any) -> dict[str, Any]:
    if isinstance(value, dict):
        return _object(meter, value) | named
    pairs = items_of(meter, [] if value == () else value, STEP)
    if not all(isinstance(pair, list) and len(pair) == 2 for pair in pairs):
        raise ValueError("dict needs a list of [key, value] pairs")
    return {as_key(meter, key): part for key, part in pairs} | named


def _dictsort(meter: Meter, value: Any, case_sensitive: bool = False, by: str = "key", reverse: bool = False) -> Any:
    return _sort(meter, _items(meter, value), reverse, case_sensitive, int(by == "value"))


def _get(meter: Meter, value: Any, key: Any, default: Any = None) -> Any:
    found = child(meter, value if isinstance(value, dict) else _object(meter, value), key)
    return default if type(found) is Missing else found


def _required(meter: Meter, value: Any) -> Any:
    if value is None or value == "":
        raise ValueError(f"a value is required here, but it is {'null' if value is None else 'empty'}")
    return value


def _default(meter: Meter, value: Any, default_value: Any = "", boolean: bool = False) -> Any:
    return value if is_defined(value) and (value or not boolean) else default_value


def _convert(convert: Function) -> Function:
    def apply(meter: Meter, value: Any, default: Any = _UNSET) -> Any:
        meter.spend(4 * len(value) if isinstance(value, str) else 0)
        try:
            return number(convert(value))
        except TypeError, ValueError, OverflowError:
            if default is _UNSET:
                shown = f"'{value[:40]}'" if isinstance(value, str) else kind(value)
                raise ValueError(f"{shown} is not a number. Give a default, as in int(0)") from None
            return default

    return apply


def _whole(value: Any) -> int:
    try:
        return int(value)
    except ValueError:
        return int(float(value))


def _round(meter: Meter, value: Any, precision: int = 0, method: str = "common") -> Any:
    if not isinstance(value, int | float) or abs(precision) > 300 or method not in ("common", "ceil", "floor"):
        raise ValueError("round takes a number, up to 300 places, and 'common', 'ceil' or 'floor'")
    if method == "common":
        return number(round(value, precision))
    return number(getattr(math, method)(value * 10**precision) / 10**precision)


def _range(meter: Meter, first: int, *rest: int) -> list[int]:
    numbers = range(first, *rest)
    meter.spend(ITEM * ((numbers.stop - numbers.start) // numbers.step))
    return list(numbers)


def _is(*types: type) -> Function:
    return lambda meter, value: type(value) in types


def _compares(how: str) -> Function:
    return lambda meter, value, other: compare(meter, how, value, other)


SOFT_FILTERS = ("default", "d")
SOFT_TESTS = ("defined", "undefined")
COMPARISONS = {
    "eq": "eq",
    "equalto": "eq",
    "==": "eq",
    "ne": "ne",
    "!=": "ne",
    "in": "in",
    "lt": "lt",
    "lessthan": "lt",
    "<": "lt",
    "le": "lteq",
    "<=": "lteq",
    "gt": "gt",
    "greaterthan": "gt",
    ">": "gt",
    "ge": "gteq",
    ">=": "gteq",
}

FILTERS: dict[str, Function] = {
    "default": _default,
    "required": _required,
    "d": _default,
    "length": _length,
    "count": _length,
    "join": _join,
    "map": _map,
    "select": _select(True),
    "reject": _select(False),
    "selectattr": _select_by(True),
    "rejectattr": _select_by(False),
    "sort": _sort,
    "unique": _unique,
    "groupby": _groupby,
    "min": _extreme(min),
    "max": _extreme(max),
    "sum": _sum,
    "any": lambda meter, value: any(items_of(meter, value)),
    "all": lambda meter, value: all(items_of(meter, value)),
    "first": _end(0),
    "last": _end(-1),
    "list": lambda meter, value: items_of(meter, value),
    "reverse": _reverse,
    "batch": _batch,
    "flatten": _flatten,
    "zip": _zip,
    "items": _items,
    "keys": lambda meter, value: list(_object(meter, value)),
    "values": lambda meter, value: list(_object(meter, value).values()),
    "dict": _dict,
    "dictsort": _dictsort,
    "combine": lambda meter, value, other: _object(meter, value) | _object(meter, other),
    "int": _convert(_whole),
    "float": _convert(float),
    "abs": lambda meter, value: abs(value),
    "round": _round,
    **TEXT_FILTERS,
}

TESTS: dict[str, Function] = {
    "defined": lambda meter, value: is_defined(value),
    "undefined": lambda meter, value: not is_defined(value),
    "none": _is(type(None)),
    "null": _is(type(None)),
    "boolean": _is(bool),
    "integer": _is(int),
    "float": _is(float),
    "number": _is(int, float),
    "string": _is(str),
    "mapping": _is(dict),
    "list": _is(list),
    "sequence": _is(list, str, dict),
    "iterable": _is(list, str, dict),
    "true": lambda meter, value: value is True,
    "false": lambda meter, value: value is False,
    "odd": lambda meter, value: calculate(meter, "%", value, 2) == 1,
    "even": lambda meter, value: calculate(meter, "%", value, 2) == 0,
    "divisibleby": lambda meter, value, num: calculate(meter, "%", value, num) == 0,
    "lower": TEXT_METHODS["islower"],
    "upper": TEXT_METHODS["isupper"],
    "contains": lambda meter, value, part: compare(meter, "in", part, value),
    **{name: _compares(how) for name, how in COMPARISONS.items()},
}

OBJECT_METHODS: dict[str, Function] = {"get": _get, **{name: FILTERS[name] for name in ("items", "keys", "values")}}
METHODS = OBJECT_METHODS | TEXT_METHODS
FUNCTIONS: dict[str, Function] = {"range": _range, "dict": _dict, "namespace": _dict, "zip": _zip}
