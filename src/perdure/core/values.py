"""How a run holds data. A value is a small JSON object in one of these forms:

    {"is": data}                          the data itself
    {"ref": hash, "size": n}              stored by content; a list has "length", and "at" picks one of its items
    {"fields": {name: value}}             an object made of values
    {"render": template, "with": names}   an expression that is not evaluated yet
    {"apply": function, "with": names}    a `@computed` function that is not called yet
    {"chain": hash, "tail": [value]}      an append-only list: stored links, then the newest entries
    {"link": chain}                       the same chain with its tail stored, as data

The first two are *settled*. Whatever touches a reference is evaluated outside the core, by `resolve`.
"""

from collections.abc import Callable
from typing import Any

from perdure.core.expressions import QUICK_FUEL, OutOfFuel, render
from perdure.core.plain import as_text, digest, encode

Value = dict[str, Any]

INLINE_BYTES = 2048
PEEK_BYTES = 256 * 1024
"""The most that a node may bring into the core to steer by, and the most that a signal may carry."""

FUNCTIONS: dict[str, Callable[..., Any]] = {}


class Deferred(Exception):
    """The value needs storage, or more work than one turn of the core allows."""


def inline(data: Any) -> Value:
    return {"is": data}


NULL = inline(None)


def fields(**values: Value) -> Value:
    return {"fields": values}


def chain(*entries: Value) -> Value:
    return {"chain": None, "tail": list(entries)}


def computed(name: str) -> Callable[[Callable[..., Any]], Callable[..., Value]]:
    """Turn a pure function of data into a function of values. The name is stored with runs, so it never changes."""

    def register(function: Callable[..., Any]) -> Callable[..., Value]:
        FUNCTIONS[name] = function
        return lambda **values: {"apply": name, "with": values}

    return register


def is_settled(value: Value) -> bool:
    return "is" in value or ("ref" in value and "at" not in value)


def length_of(value: Value) -> int | None:
    """The length of a settled list; None for anything else."""
    if "is" in value:
        return len(value["is"]) if isinstance(value["is"], list) else None
    return value.get("length")


def item_of(value: Value, index: int) -> Value:
    return inline(value["is"][index]) if "is" in value else {"ref": value["ref"], "at": index}


def size_of(value: Value) -> int:
    """The bytes of JSON that a settled value stands for."""
    return int(value["size"]) if "ref" in value else len(encode(value["is"]))


def fingerprint(data: Any) -> str:
    return digest(encode(data))


def evaluate(value: Value) -> Any:
    """The data of a value that is cheap to get here and now. Raises Deferred for any other."""
    if "is" in value:
        return value["is"]
    if "fields" in value:
        return {name: evaluate(part) for name, part in value["fields"].items()}
    if "tail" in value and value["chain"] is None:
        return [evaluate(entry) for entry in value["tail"]]
    if "with" not in value:
        raise Deferred
    names = {name: evaluate(part) for name, part in value["with"].items()}
    if "apply" in value:
        return FUNCTIONS[value["apply"]](**names)
    try:
        return render(value["render"], names, fuel=QUICK_FUEL)
    except OutOfFuel:
        raise Deferred from None


@computed("text")
def text_of(value: Any) -> str:
    return as_text(value)


@computed("pick")
def pick(value: Any, path: list[str | int]) -> Any:
    for key in path:
        value = value[key]
    return value


def part_of(value: Value, *path: str | int) -> Value:
    return pick(value=value, path=inline(list(path)))
