"""Fields, items and operators on plain JSON. No Python attribute is ever reached."""

import math
import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

from perdure.core.expressions.meter import ITEM, Meter, OutOfFuel
from perdure.errors import suggest

MAX_BITS = 1024
_KINDS = {str: "text", bool: "a boolean", int: "a number", float: "a number", list: "a list", dict: "an object"}
_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": operator.pow,
}
_ORDER = {"lt": operator.lt, "lteq": operator.le, "gt": operator.gt, "gteq": operator.ge}


@dataclass(slots=True)
class Missing:
    """What a path gives when it leads nowhere. Only `default` and `is defined` accept it."""

    holder: Any
    key: Any
    noun: str = "field"

    def __str__(self) -> str:
        key = str(self.key)[:60]
        if isinstance(self.holder, Mapping):
            known = [name[:60] for name in islice(self.holder, 200)]
            return f"there is no {self.noun} '{key}'. {suggest(key, known)}"
        if isinstance(self.holder, list | str) and isinstance(self.key, int):
            return f"there is no item {key} in {kind(self.holder)} of length {len(self.holder)}"
        return f"{kind(self.holder)} has no field '{key}'"


def kind(value: Any) -> str:
    return _KINDS.get(type(value), "null")


def need(value: Any) -> Any:
    if type(value) is Missing:
        raise ValueError(str(value))
    return value


def is_defined(value: Any) -> bool:
    """An optional field that was left out is held as null, so null counts as not defined."""
    return value is not None and type(value) is not Missing


def as_key(meter: Meter, key: Any) -> str:
    if isinstance(key, list | dict):
        raise ValueError(f"{kind(key)} can't be a key")
    return meter.text(key)


def child(meter: Meter, holder: Any, key: Any) -> Any:
    if isinstance(holder, dict):
        name = key if type(key) is str else as_key(meter, key)
        meter.spend(len(name))
        return holder[name] if name in holder else Missing(holder, name)
    if isinstance(holder, list | str) and type(key) is int and -len(holder) <= key < len(holder):
        return holder[key]
    return holder if type(holder) is Missing else Missing(holder, key if type(key) is int else as_key(meter, key))


def items_of(meter: Meter, value: Any, price: int = ITEM) -> list[Any]:
    """What a loop visits, at a price for each. The caller must not change the list."""
    if not isinstance(value, list | dict | str):
        raise ValueError(f"expected a list, got {kind(value)}")
    meter.spend(price * len(value))
    return value if isinstance(value, list) else list(value)


def number(value: Any) -> Any:
    """Refuse a result that JSON can't hold."""
    if isinstance(value, complex) or (isinstance(value, float) and not math.isfinite(value)):
        raise ValueError("the result is not a finite number")
    if isinstance(value, int) and value.bit_length() > MAX_BITS:
        raise OutOfFuel(f"it would build a number of more than {MAX_BITS} bits.")
    return value


def calculate(meter: Meter, sign: str, left: Any, right: Any) -> Any:
    if isinstance(left, int | float) and isinstance(right, int | float):
        if sign == "**" and isinstance(left, int) and isinstance(right, int) and abs(left) > 1:
            number(1 << max(0, min((left.bit_length() - 1) * right, MAX_BITS)))
        return number(_ARITHMETIC[sign](left, right))
    if sign == "%" and isinstance(left, str):
        return percent_format(meter, left, right if isinstance(right, list | dict) else [right])
    if sign == "*" and isinstance(left, int):
        left, right = right, left
    if isinstance(left, str | list) and (sign, type(right)) in (("+", type(left)), ("*", int)):
        size = len(left) + len(right) if sign == "+" else len(left) * right
        meter.allot(size if isinstance(left, str) else size * 8)
        return _ARITHMETIC[sign](left, right)
    hint = ". Join text with ~" if sign == "+" and str in (type(left), type(right)) else ""
    raise ValueError(f"'{sign}' does not work on {kind(left)} and {kind(right)}{hint}")


def compare(meter: Meter, how: str, left: Any, right: Any) -> bool:
    if how in ("in", "notin"):
        return _contains(meter, right, left) == (how == "in")
    if type(left) is type(right) and isinstance(left, str | list | dict):
        meter.weigh(left if len(left) < len(right) else right)
    if how in ("eq", "ne"):
        return bool(left == right) == (how == "eq")
    try:
        return bool(_ORDER[how](left, right))
    except TypeError:
        raise ValueError(f"{kind(left)} and {kind(right)} can't be put in order") from None


def _contains(meter: Meter, holder: Any, part: Any) -> bool:
    if isinstance(holder, dict):
        return type(child(meter, holder, part)) is not Missing
    if isinstance(holder, list):
        meter.spend(len(holder) * (4 + meter.weigh(part) // 16))
    elif isinstance(holder, str) and isinstance(part, str):
        meter.spend(len(holder))
    else:
        raise ValueError(f"'in' can't look for {kind(part)} in {kind(holder)}")
    return part in holder


def formattable(meter: Meter, value: Any) -> Any:
    return value if type(value) in (int, float) else meter.text(value)


def percent_format(meter: Meter, pattern: str, values: list[Any] | dict[str, Any]) -> str:
    meter.spend(ITEM * len(pattern))
    widths = re.findall(r"%(?:\([^()%]*\))?([-+ #\d.*(]*)", pattern)
    if any("*" in width or "(" in width for width in widths):
        raise ValueError("write a format's width as a number, and its names without brackets")
    size = meter.weigh(values) * (len(widths) if isinstance(values, dict) else 1)
    meter.allot(size + sum(map(int, re.findall(r"\d+", " ".join(widths)))))
    if isinstance(values, dict):
        return pattern % {name: formattable(meter, value) for name, value in values.items()}
    return pattern % tuple(formattable(meter, value) for value in values)
