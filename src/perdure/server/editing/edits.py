"""What can be done on the canvas. Each edit changes the flow's data, and `splicing` then changes its text to match."""

from collections.abc import Sequence
from itertools import count
from typing import Annotated, Any, Literal

from pydantic import Field

from perdure.core.graph import split_wire
from perdure.core.node import KINDS
from perdure.core.plain import decode, encode
from perdure.errors import FlowError, suggest
from perdure.flows.document import MAX_NESTING, read_document
from perdure.server.context import Body
from perdure.server.editing.kinds import model_of, new_node
from perdure.server.editing.moving import carried
from perdure.server.editing.references import rename_reads
from perdure.server.editing.sketch import nodes_in, split_place, wires_in
from perdure.server.editing.splicing import not_editable, rewrite
from perdure.server.editing.written import (
    Data,
    holder_at,
    holds,
    move_exit,
    node_at,
    place_of,
    put,
    refused,
    rename_key,
    rewire,
    set_wires,
    taken_names,
    value_at,
)

Place = Annotated[list[str | int], Field(min_length=1, max_length=MAX_NESTING, description="Keys, from the top.")]
NodePath = Annotated[list[str], Field(max_length=MAX_NESTING, description="Names of nodes, the outermost first.")]

_EXIT_SETTINGS = ("cases", "labels")


class _Edit(Body):
    def apply(self, flow: Data) -> None:
        raise NotImplementedError

    def made(self, text: str, old: Data) -> str:
        # Through JSON, so that what an alias shares becomes a copy.
        self.apply(flow := decode(encode(old)))
        return rewrite(text, old, flow)


class Put(_Edit):
    """Missing mappings on the way are made. An index just past the end of a list adds to it."""

    op: Literal["put"]
    place: Place
    value: Any

    def apply(self, flow: Data) -> None:
        holder: Any = flow
        path, rest = split_place(tuple(self.place))
        # A setting that was typed just as its node was renamed or deleted must not bring the node back.
        node_at(flow, path if rest else path[:-1])
        for key, inner in zip(self.place, self.place[1:], strict=False):
            shape = list if isinstance(inner, int) else dict
            if not isinstance(found := value_at(holder, [key]), shape):
                # One item may be written in place of a list of one.
                put(holder, key, [found] if shape is list and found is not None else shape())
            holder = holder[key]
        put(holder, self.place[-1], self.value, ordered=len(rest) == 1)


class Remove(_Edit):
    """A node or an exit takes the wires that name it along. What reads it is left for the checker to point at."""

    op: Literal["remove"]
    place: Place

    def apply(self, flow: Data) -> None:
        *above, key = self.place
        if not holds(holder := value_at(flow, above), key):
            return
        del holder[key]
        path, rest = split_place(tuple(self.place))
        if path and not rest:
            rewire(node_at(flow, path[:-1]), lambda node, exit_: None if node == key else (node, exit_))
        elif path and len(rest) == 2 and rest[0] in _EXIT_SETTINGS:
            move_exit(flow, path, str(key), None)
        if len(rest) > 1 and not holder and above[-1] not in ("value", "json", "result", "fallback"):
            value_at(flow, above[:-1]).pop(above[-1])


class Rename(_Edit):
    """Any key. Whatever names a node, an exit or an input follows it."""

    op: Literal["rename"]
    place: Place
    name: str = Field(min_length=1, max_length=100)

    def apply(self, flow: Data) -> None:
        holder, old, new = value_at(flow, self.place[:-1]), str(self.place[-1]), self.name
        if not isinstance(holder, dict) or old not in holder:
            raise refused(f"There is no '{old[:100]}' to rename.")
        if new == old:
            return
        if new in holder:
            raise refused(f"The name '{new}' is taken.")
        path, rest = split_place(tuple(self.place))
        if path and not rest:
            if not new.isidentifier() or new in taken_names(flow):
                raise refused(f"The name '{new}' is taken." if new.isidentifier() else _NAME_RULE)
            body = node_at(flow, path[:-1])
            rewire(body, lambda node, exit_: (new if node == old else node, exit_))
            rename_reads(body, (old,), new)
            rename_reads(body, ("errors", old), new)
        elif path and len(rest) == 2 and rest[0] in _EXIT_SETTINGS:
            move_exit(flow, path, old, new)
        elif self.place[:-1] == ["inputs"]:
            if not new.removesuffix("?").isidentifier():
                raise refused(_NAME_RULE)
            rename_reads(flow, ("inputs", old.removesuffix("?")), new.removesuffix("?"))
        rename_key(value_at(flow, self.place[:-1]), old, new)


class Add(_Edit):
    """A new node at the end of a body, named after its kind. `after` is `node` or `node.exit`."""

    op: Literal["add"]
    body: NodePath = []
    type: str
    after: str | None = None

    def apply(self, flow: Data) -> None:
        if self.type not in KINDS:
            raise refused(f"'{self.type[:40]}' is not a kind of node. {suggest(self.type[:40], KINDS)}")
        holder, taken = holder_at(flow, self.body), taken_names(flow)
        name = next(name for n in count(1) if (name := self.type + f"_{n}" * (n > 1)) not in taken)
        put(holder, "nodes", nodes_in(holder) | {name: new_node(self.type)}, ordered=True)
        if self.after:
            Connect(op="connect", wire=self.after, node=[*self.body, name]).apply(flow)


class Connect(_Edit):
    """Make a node follow `wire`, which is `node` or `node.exit` in the same body."""

    op: Literal["connect"]
    wire: str
    node: NodePath = Field(min_length=1)

    def apply(self, flow: Data) -> None:
        (name, exit_), target = split_wire(self.wire), node_at(flow, self.node)
        source = node_at(flow, [*self.node[:-1], name])
        if source is target:
            raise refused("A node can't follow itself. To repeat steps, use a loop.")
        if "of" in getattr(model_of(target), "model_fields", ()):
            set_wires(target, "of", [*wires_in(target.get("of")), self.wire])
        else:
            # `after` needs all that it lists, and a node leaves by one exit, so this takes the place of another.
            others = [wire for wire in wires_in(target.get("after")) if split_wire(wire)[0] != name]
            set_wires(target, "after", [*others, self.wire])
        set_wires(source, "ends", [end for end in wires_in(source.get("ends")) if end != exit_])


class Disconnect(_Edit):
    op: Literal["disconnect"]
    wire: str
    node: NodePath = Field(min_length=1)

    def apply(self, flow: Data) -> None:
        target, name = node_at(flow, self.node), split_wire(self.wire)[0]
        wires = {key: wires_in(target.get(key)) for key in ("after", "of")}
        # A bare name is drawn from the exit that it stands for.
        meant = next((wire for wire in (self.wire, name) if any(wire in listed for listed in wires.values())), None)
        if meant is None:
            raise refused(f"'{self.node[-1]}' follows '{name[:100]}' because it reads it. Change its settings instead.")
        for key, listed in wires.items():
            set_wires(target, key, [wire for wire in listed if wire != meant])


class Move(_Edit):
    """A node, to the end of another body. A wire can't cross a body's edge, so its wires are cut."""

    op: Literal["move"]
    node: NodePath = Field(min_length=1)
    body: NodePath

    def apply(self, flow: Data) -> None:
        name, node, holder = self.node[-1], node_at(flow, self.node), holder_at(flow, self.body)
        if self.body[: len(self.node)] == self.node or name in nodes_in(holder):
            raise refused(f"'{name}' can't go inside itself, or beside a node of the same name.")
        Remove(op="remove", place=place_of(self.node)).apply(flow)
        put(holder, "nodes", nodes_in(holder) | {name: node}, ordered=True)

    def made(self, text: str, old: Data) -> str:
        cut = [Remove(op="remove", place=[*place_of(self.node), key]) for key in ("after", "of")]
        text = edited(text, "", cut)
        moved = super().made(text, read_document(text, "").data)
        return carried(text, moved, [(place_of(self.node), place_of([*self.body, self.node[-1]]))]) or moved


class Raise(_Edit):
    """A key changes places with the one before it. Of a branch's cases, the first that is true wins."""

    op: Literal["raise"]
    place: Place

    def made(self, text: str, old: Data) -> str:
        *above, key = self.place
        keys = list(holder) if isinstance(holder := value_at(old, above), dict) else []
        if key not in keys[1:]:
            return text
        other = [*above, keys[keys.index(key) - 1]]
        if swapped := carried(text, text, [(self.place, other), (other, self.place)]):
            return swapped
        raise not_editable()


Edit = Annotated[Put | Remove | Rename | Add | Connect | Disconnect | Move | Raise, Field(discriminator="op")]
_NAME_RULE = "Use letters, digits and _ in a name, and start with a letter."


def edited(text: str, file: str, edits: Sequence[Edit]) -> str:
    for edit in edits:
        document = read_document(text, file)
        if document.problems:
            raise FlowError(document.problems)
        if not isinstance(document.data, dict) or not document.data:
            raise refused("A flow is a mapping. Begin with 'name:' in the YAML view.")
        text = edit.made(text, document.data)
    return text
