"""Which names a template reads, and which of those reads survive the name's absence."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from jinja2 import nodes

from perdure.core.expressions.library import SOFT_FILTERS, SOFT_TESTS
from perdure.core.expressions.syntax import Path, key_of, parse, path_of, strings_in

Known = frozenset[Path]
ITEM_FILTERS = ("first", "last")
_TYPE_TESTS = ("string", "number", "integer", "float", "boolean", "mapping", "list", "sequence", "iterable")


@dataclass(frozen=True, slots=True)
class Read:
    name: str
    field: str | None
    soft: bool


def reads(template: Any) -> tuple[Read, ...]:
    """Each distinct read, in order of appearance."""
    return tuple(dict.fromkeys(read for text in strings_in(template) for read in _reads(text)))


def present(test: nodes.Node | None, holds: bool) -> Known:
    """The paths that must exist and not be null, given that a test came out true (or false)."""
    if isinstance(test, nodes.Not):
        return present(test.node, not holds)
    if isinstance(test, nodes.And | nodes.Or):
        left, right = present(test.left, holds), present(test.right, holds)
        return left | right if isinstance(test, nodes.And) == holds else left & right
    if isinstance(test, nodes.Test):
        proves = ("defined", "true", "false", *_TYPE_TESTS) if holds else ("undefined", "none", "null")
        return _exists(test.node) if test.name in proves else frozenset()
    if isinstance(test, nodes.Compare) and len(test.ops) == 1:
        how, left_side, right_side = test.ops[0].op, test.expr, test.ops[0].expr
        if how in ("in", "notin") and (how == "in") == holds:
            if isinstance(left_side, nodes.Const) and (holder := path_of(right_side)):
                return _with_parents((*holder, left_side.value))
            return _exists(left_side) if isinstance(right_side, nodes.List | nodes.Tuple) else frozenset()
        if isinstance(right_side, nodes.Const) and isinstance(left_side, nodes.Filter) and holds:
            floor = right_side.value
            if isinstance(floor, int | float) and (floor >= 0 if how == "gt" else how == "gteq" and floor > 0):
                return present(left_side, True)
        for side, other in ((left_side, right_side), (right_side, left_side)):
            if how in ("eq", "ne") and isinstance(other, nodes.Const):
                return _exists(side) if ((how == "eq") == holds) != (other.value is None) else frozenset()
        return frozenset()
    if isinstance(test, nodes.Filter) and test.name in SOFT_FILTERS and test.args and not _is_empty(test.args[0]):
        return frozenset()
    if isinstance(test, nodes.Filter) and test.name in (*SOFT_FILTERS, "length", "count", "trim"):
        return present(test.node, True) if holds else frozenset()
    return _exists(test) if holds else frozenset()


def _is_empty(node: nodes.Node) -> bool:
    if isinstance(node, nodes.List | nodes.Dict):
        return not node.items
    return isinstance(node, nodes.Const) and not node.value


def _exists(node: nodes.Node | None) -> Known:
    if isinstance(node, nodes.Call) and isinstance(node.node, nodes.Getattr) and node.node.attr == "get":
        if len(node.args) == 1 and isinstance(node.args[0], nodes.Const) and (holder := path_of(node.node.node)):
            return _with_parents((*holder, node.args[0].value))
        return frozenset()
    if isinstance(node, nodes.Filter) and node.name in SOFT_FILTERS and node.args:
        null = isinstance(node.args[0], nodes.Const) and node.args[0].value is None
        return _exists(node.node) if null else frozenset()
    return _with_parents(path_of(node) or ())


def _with_parents(path: Path) -> Known:
    return frozenset(path[:end] for end in range(1, len(path) + 1))


def targets(node: nodes.Node) -> list[str]:
    """The names that a `for` or `set` binds."""
    if isinstance(node, nodes.Tuple):
        return [name for item in node.items for name in targets(item)]
    return [node.name] if isinstance(node, nodes.Name) else []


@lru_cache(maxsize=16384)
def _reads(text: str) -> tuple[Read, ...]:
    finder = _Finder()
    finder.visit(parse(text).tree, set(), frozenset())
    return tuple(finder.found)


class _Finder:
    def __init__(self) -> None:
        self.found: list[Read] = []

    def visit(self, node: nodes.Node | None, bound: set[str], known: Known, soft: bool = False) -> None:
        if isinstance(node, nodes.Name):
            self.note(node.name, None, bound, known, soft)
        elif isinstance(node, nodes.Getattr | nodes.Getitem):
            if isinstance(node.node, nodes.Name):
                key = key_of(node)
                self.note(node.node.name, key if isinstance(key, str) else None, bound, known, soft)
            else:
                self.visit(node.node, bound, known, soft)
            self.visit(getattr(node, "arg", None), bound, known)
        elif isinstance(node, nodes.Filter | nodes.Test | nodes.Call):
            if isinstance(node, nodes.Call):
                self.visit(node.node.node if isinstance(node.node, nodes.Getattr) else None, bound, known)
            else:
                softens = node.name in (SOFT_FILTERS if isinstance(node, nodes.Filter) else SOFT_TESTS)
                self.visit(node.node, bound, known, softens or (soft and node.name in ITEM_FILTERS))
            for argument in (*node.args, *node.kwargs):
                self.visit(argument, bound, known)
        elif isinstance(node, nodes.And | nodes.Or):
            self.visit(node.left, bound, known)
            self.visit(node.right, bound, known | present(node.left, isinstance(node, nodes.And)))
        elif isinstance(node, nodes.CondExpr):
            self.visit(node.expr1, bound, known | present(node.test, True))
            self.visit(node.test, bound, known)
            self.visit(node.expr2, bound, known | present(node.test, False))
        elif node is not None:
            self.statement(node, bound, known)

    def statement(self, node: nodes.Node, bound: set[str], known: Known) -> None:
        if isinstance(node, nodes.If):
            outer = set(bound)
            for arm in (node, *node.elif_):
                self.visit(arm.test, outer, known)
                bound |= self.block(arm.body, outer, known | present(arm.test, True))
                known |= present(arm.test, False)
            bound |= self.block(node.else_, outer, known)
        elif isinstance(node, nodes.For):
            self.visit(node.iter, bound, known)
            inner = bound | set(targets(node.target))
            self.visit(node.test, inner, known)
            self.block(node.body, inner | {"loop"}, known | present(node.iter, True) | present(node.test, True))
            self.block(node.else_, bound, known)
        elif isinstance(node, nodes.Assign | nodes.AssignBlock):
            self.block([node.node] if isinstance(node, nodes.Assign) else node.body, bound, known)
            bound.update(targets(node.target))
        else:
            for part in node.iter_child_nodes():
                self.visit(part, bound, known)

    def block(self, body: list[nodes.Node], bound: set[str], known: Known) -> set[str]:
        inner = set(bound)
        for part in body:
            self.visit(part, inner, known)
        return inner

    def note(self, name: str, field: str | None, bound: set[str], known: Known, soft: bool) -> None:
        if name not in bound:
            # Each field of `errors` is another node's, so one being there says nothing of the rest.
            guard = (name, field) if name == "errors" else (name,)
            self.found.append(Read(name, field, soft or guard in known))
