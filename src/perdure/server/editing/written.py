"""Finding and changing things in a flow's data, as it is written and whatever mistakes it has."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from perdure.core.graph import split_wire
from perdure.core.node import KINDS
from perdure.errors import InvalidError
from perdure.flows.wiring import RESERVED
from perdure.server.editing.kinds import body_outputs, model_of
from perdure.server.editing.sketch import nodes_in, wires_in

Data = dict[str, Any]

_FIRST = ("name", "type", "description", "after", "if", "inputs", "defaults", "budget")
"""These keys are put in this order, ahead of the others."""


def refused(message: str) -> InvalidError:
    return InvalidError("bad_edit", message)


def holds(holder: Any, key: str | int) -> bool:
    if isinstance(holder, list):
        return isinstance(key, int) and 0 <= key < len(holder)
    return isinstance(holder, dict) and key in holder


def value_at(holder: Any, place: Sequence[str | int]) -> Any:
    for key in place:
        holder = holder[key] if holds(holder, key) else None
    return holder


def place_of(path: Sequence[str]) -> list[str | int]:
    return [key for name in path for key in ("nodes", name)]


def holder_at(flow: Data, path: Sequence[str]) -> Data:
    holder = node_at(flow, path)
    if path and not body_outputs(model_of(holder)):
        raise refused(f"'{path[-1]}' has no body.")
    return holder


def node_at(flow: Data, path: Sequence[str]) -> Data:
    node = value_at(flow, place_of(path))
    if not isinstance(node, dict):
        raise refused(f"There is no node '{'.'.join(path)[:200]}' with settings.")
    return node


def put(holder: Any, key: str | int, value: Any, *, ordered: bool = False) -> None:
    if holds(holder, key):
        holder[key] = value
    elif isinstance(holder, list) and key == len(holder):
        holder.append(value)
    elif isinstance(holder, dict) and isinstance(key, str):
        ahead = (
            _FIRST[: _FIRST.index(key)] if key in _FIRST else [k for k in holder if k != "outputs" or key != "nodes"]
        )
        pairs = list(holder.items())
        at = max((at + 1 for at, (other, _) in enumerate(pairs) if other in ahead or not ordered), default=0)
        holder.clear()
        holder.update([*pairs[:at], (key, value), *pairs[at:]])
    else:
        raise refused(f"There is no place '{str(key)[:100]}' to put this in.")


def rename_key(holder: Data, old: str, new: str) -> None:
    pairs = [(new if key == old else key, part) for key, part in holder.items()]
    holder.clear()
    holder.update(pairs)


def taken_names(flow: Data) -> set[str]:
    """A name that is new to the whole file can hide no other."""

    def names(holder: Any) -> Iterator[str]:
        for name, node in nodes_in(holder).items():
            yield name
            yield from names(node)

    return {*names(flow), *RESERVED, *(name for kind in KINDS.values() for name in kind.BODY_NAMES)}


def set_wires(node: Data, key: str, wires: list[str]) -> None:
    if wires == wires_in(node.get(key)):
        return
    if wires := list(dict.fromkeys(wires)):
        alone = key == "after" and len(wires) == 1 and not isinstance(node.get(key), list)
        put(node, key, wires[0] if alone else wires, ordered=True)
    else:
        del node[key]


def rewire(body: Data, change: Callable[[str, str | None], tuple[str, str | None] | None]) -> None:
    for node in nodes_in(body).values():
        for key in ("after", "of") if isinstance(node, dict) else ():
            changed = (change(*split_wire(wire)) for wire in wires_in(node.get(key)))
            set_wires(node, key, [".".join(filter(None, wire)) for wire in changed if wire])


def move_exit(flow: Data, path: tuple[str, ...], old: str, new: str | None) -> None:
    node, moved = node_at(flow, path), new and (path[-1], new)
    rewire(node_at(flow, path[:-1]), lambda *wire: (moved or None) if wire == (path[-1], old) else wire)
    set_wires(node, "ends", [kept for end in wires_in(node.get("ends")) if (kept := new if end == old else end)])
    if isinstance(rules := node.get("rules"), dict) and new:
        rename_key(rules, old, new)
    elif isinstance(rules, dict):
        rules.pop(old, None)
    if new and "fallback" in node:
        node["fallback"] = _relabelled(node["fallback"], old, new)


def _relabelled(result: Any, old: str, new: str) -> Any:
    """A result that picks exits is one of them, a list of them, or an object that holds those."""
    if isinstance(result, dict):
        return {key: _relabelled(part, old, new) for key, part in result.items()}
    if isinstance(result, list):
        return [_relabelled(part, old, new) for part in result]
    return new if result == old else result
