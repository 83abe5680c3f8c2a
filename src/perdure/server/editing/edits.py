"""What can be done on the canvas. Each edit changes the flow's data, and `splicing` then changes its text to match."""

from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import Annotated, Any, Literal

from pydantic import Field

from perdure.core.graph import split_wire
from perdure.core.node import KINDS
from perdure.core.plain import decode, encode
from perdure.errors import FlowError, InvalidError, suggest
from perdure.flows.document import MAX_NESTING, read_document
from perdure.flows.wiring import RESERVED
from perdure.server.context import Body
from perdure.server.editing.kinds import body_outputs, model_of, new_node
from perdure.server.editing.references import rename_reads
from perdure.server.editing.sketch import nodes_in, split_place, wires_in
from perdure.server.editing.splicing import rewrite

Data = dict[str, Any]
Place = Annotated[list[str | int], Field(min_length=1, max_length=MAX_NESTING, description="Keys, from the top.")]
NodePath = Annotated[list[str], Field(max_length=MAX_NESTING, description="Names of nodes, the outermost first.")]

_FIRST = ("name", "type", "description", "after", "if", "inputs", "defaults", "budget")
"""These keys are put in this order, ahead of the others."""
_EXIT_SETTINGS = ("cases", "labels")


class Put(Body):
    """Missing mappings on the way are made. An index just past the end of a list adds to it."""

    op: Literal["put"]
    place: Place
    value: Any

    def apply(self, flow: Data) -> None:
        holder: Any = flow
        for key, inner in zip(self.place, self.place[1:], strict=False):
            shape = list if isinstance(inner, int) else dict
            if not isinstance(found := _get(holder, key), shape):
                # One item may be written in place of a list of one.
                _put(holder, key, [found] if shape is list and found is not None else shape())
            holder = holder[key]
        _put(holder, self.place[-1], self.value, ordered=len(split_place(tuple(self.place))[1]) == 1)


class Remove(Body):
    """A node or an exit takes the wires that name it along. What reads it is left for the checker to point at."""

    op: Literal["remove"]
    place: Place

    def apply(self, flow: Data) -> None:
        *above, key = self.place
        if not _has(holder := _at(flow, above), key):
            return
        del holder[key]
        path, rest = split_place(tuple(self.place))
        if path and not rest:
            _rewire(_node(flow, path[:-1]), lambda node, exit_: None if node == key else (node, exit_))
        elif path and len(rest) == 2 and rest[0] in _EXIT_SETTINGS:
            _move_exit(flow, path, str(key), None)
        if len(rest) > 1 and not holder and above[-1] not in ("value", "json", "result", "fallback"):
            _at(flow, above[:-1]).pop(above[-1])


class Rename(Body):
    """Any key. Whatever names a node, an exit or an input follows it."""

    op: Literal["rename"]
    place: Place
    name: str = Field(min_length=1, max_length=100)

    def apply(self, flow: Data) -> None:
        holder, old, new = _at(flow, self.place[:-1]), str(self.place[-1]), self.name
        if not isinstance(holder, dict) or old not in holder:
            raise _refused(f"There is no '{old[:100]}' to rename.")
        if new == old:
            return
        if new in holder:
            raise _refused(f"The name '{new}' is taken.")
        path, rest = split_place(tuple(self.place))
        if path and not rest:
            if not new.isidentifier() or new in _taken(flow):
                raise _refused(f"The name '{new}' is taken." if new.isidentifier() else _NAME_RULE)
            body = _node(flow, path[:-1])
            _rewire(body, lambda node, exit_: (new if node == old else node, exit_))
            rename_reads(body, (old,), new)
            rename_reads(body, ("errors", old), new)
        elif path and len(rest) == 2 and rest[0] in _EXIT_SETTINGS:
            _move_exit(flow, path, old, new)
        elif self.place[:-1] == ["inputs"]:
            if not new.removesuffix("?").isidentifier():
                raise _refused(_NAME_RULE)
            rename_reads(flow, ("inputs", old.removesuffix("?")), new.removesuffix("?"))
        _rename_key(_at(flow, self.place[:-1]), old, new)


class Add(Body):
    """A new node at the end of a body, named after its kind. `after` is `node` or `node.exit`."""

    op: Literal["add"]
    body: NodePath = []
    type: str
    after: str | None = None

    def apply(self, flow: Data) -> None:
        if self.type not in KINDS:
            raise _refused(f"'{self.type[:40]}' is not a kind of node. {suggest(self.type[:40], KINDS)}")
        holder, taken = _node(flow, self.body), _taken(flow)
        if self.body and not body_outputs(model_of(holder)):
            raise _refused(f"'{self.body[-1]}' has no body.")
        name = next(name for n in count(1) if (name := self.type + f"_{n}" * (n > 1)) not in taken)
        _put(holder, "nodes", nodes_in(holder) | {name: new_node(self.type)}, ordered=True)
        if self.after:
            Connect(op="connect", wire=self.after, node=[*self.body, name]).apply(flow)


class Connect(Body):
    """Make a node follow `wire`, which is `node` or `node.exit` in the same body."""

    op: Literal["connect"]
    wire: str
    node: NodePath = Field(min_length=1)

    def apply(self, flow: Data) -> None:
        (name, exit_), target = split_wire(self.wire), _node(flow, self.node)
        source = _node(flow, [*self.node[:-1], name])
        if source is target:
            raise _refused("A node can't follow itself. To repeat steps, use a loop.")
        if "of" in getattr(model_of(target), "model_fields", ()):
            _set_wires(target, "of", [*wires_in(target.get("of")), self.wire])
        else:
            # `after` needs all that it lists, and a node leaves by one exit, so this takes the place of another.
            others = [wire for wire in wires_in(target.get("after")) if split_wire(wire)[0] != name]
            _set_wires(target, "after", [*others, self.wire])
        _set_wires(source, "ends", [end for end in wires_in(source.get("ends")) if end != exit_])


class Disconnect(Body):
    op: Literal["disconnect"]
    wire: str
    node: NodePath = Field(min_length=1)

    def apply(self, flow: Data) -> None:
        target, name = _node(flow, self.node), split_wire(self.wire)[0]
        wires = {key: wires_in(target.get(key)) for key in ("after", "of")}
        # A bare name is drawn from the exit that it stands for.
        meant = next((wire for wire in (self.wire, name) if any(wire in listed for listed in wires.values())), None)
        if meant is None:
            raise _refused(
                f"'{self.node[-1]}' follows '{name[:100]}' because it reads it. Change its settings instead."
            )
        for key, listed in wires.items():
            _set_wires(target, key, [wire for wire in listed if wire != meant])


Edit = Annotated[Put | Remove | Rename | Add | Connect | Disconnect, Field(discriminator="op")]
_NAME_RULE = "Use letters, digits and _ in a name, and start with a letter."


def edited(text: str, file: str, edits: Sequence[Edit]) -> str:
    for edit in edits:
        document = read_document(text, file)
        if document.problems:
            raise FlowError(document.problems)
        if not isinstance(document.data, dict) or not document.data:
            raise _refused("A flow is a mapping. Begin with 'name:' in the YAML view.")
        # Through JSON, so that what an alias shares becomes a copy.
        edit.apply(flow := decode(encode(document.data)))
        text = rewrite(text, document.data, flow)
    return text


def _refused(message: str) -> InvalidError:
    return InvalidError("bad_edit", message)


def _has(holder: Any, key: str | int) -> bool:
    if isinstance(holder, list):
        return isinstance(key, int) and 0 <= key < len(holder)
    return isinstance(holder, dict) and key in holder


def _get(holder: Any, key: str | int) -> Any:
    return holder[key] if _has(holder, key) else None


def _at(holder: Any, place: Sequence[str | int]) -> Any:
    for key in place:
        holder = _get(holder, key)
    return holder


def _node(flow: Data, path: Sequence[str]) -> Data:
    node = _at(flow, [key for name in path for key in ("nodes", name)])
    if not isinstance(node, dict):
        raise _refused(f"There is no node '{'.'.join(path)[:200]}' with settings.")
    return node


def _put(holder: Any, key: str | int, value: Any, *, ordered: bool = False) -> None:
    if _has(holder, key):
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
        raise _refused(f"There is no place '{str(key)[:100]}' to put this in.")


def _rename_key(holder: Data, old: str, new: str) -> None:
    pairs = [(new if key == old else key, part) for key, part in holder.items()]
    holder.clear()
    holder.update(pairs)


def _taken(flow: Data) -> set[str]:
    """A name that is new to the whole file can hide no other."""

    def names(holder: Any) -> Iterator[str]:
        for name, node in nodes_in(holder).items():
            yield name
            yield from names(node)

    return {*names(flow), *RESERVED, *(name for kind in KINDS.values() for name in kind.BODY_NAMES)}


def _set_wires(node: Data, key: str, wires: list[str]) -> None:
    if wires == wires_in(node.get(key)):
        return
    if wires := list(dict.fromkeys(wires)):
        alone = key == "after" and len(wires) == 1 and not isinstance(node.get(key), list)
        _put(node, key, wires[0] if alone else wires, ordered=True)
    else:
        del node[key]


def _rewire(body: Data, change: Callable[[str, str | None], tuple[str, str | None] | None]) -> None:
    for node in nodes_in(body).values():
        for key in ("after", "of") if isinstance(node, dict) else ():
            changed = (change(*split_wire(wire)) for wire in wires_in(node.get(key)))
            _set_wires(node, key, [".".join(filter(None, wire)) for wire in changed if wire])


def _move_exit(flow: Data, path: tuple[str, ...], old: str, new: str | None) -> None:
    node, moved = _node(flow, path), new and (path[-1], new)
    _rewire(_node(flow, path[:-1]), lambda *wire: (moved or None) if wire == (path[-1], old) else wire)
    _set_wires(node, "ends", [kept for end in wires_in(node.get("ends")) if (kept := new if end == old else end)])
    if isinstance(rules := node.get("rules"), dict) and new:
        _rename_key(rules, old, new)
    elif isinstance(rules, dict):
        rules.pop(old, None)
