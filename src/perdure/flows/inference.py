"""The type of an expression, worked out from the types of the names that it reads."""

from collections.abc import Callable
from difflib import get_close_matches
from typing import Any

from jinja2 import nodes

from perdure.core.expressions.library import OBJECT_METHODS, SOFT_FILTERS, SOFT_TESTS
from perdure.core.expressions.names import ITEM_FILTERS, Known, present, targets
from perdure.core.expressions.syntax import key_of, path_of
from perdure.core.types import ANY, BOOLEAN, INTEGER, NULL, NUMBER, STRING, Schema, array_of, describe, object_of, union
from perdure.core.types.schema import is_nullable, options
from perdure.errors import suggest
from perdure.flows.filters import FILTER_TYPES, METHOD_TYPES, SEQUENCE
from perdure.flows.fitting import (
    OPTIONAL_FIX,
    as_schema,
    bounded,
    is_closed,
    item_type,
    kinds,
    literal_type,
    may_be,
    without_null,
)

Locals = dict[str, Schema]
Report = Callable[[int, str, str, str], None]

_LOOP = object_of(
    dict.fromkeys(("index", "index0", "revindex", "revindex0", "length"), INTEGER) | {"first": BOOLEAN, "last": BOOLEAN}
)
_ALSO_TAKES = {"+": ("string", "array"), "*": ("string", "array"), "%": ("string",)}
_ORDERING = ("lt", "lteq", "gt", "gteq")


def list_type(items: list[Schema]) -> Schema:
    return array_of(union(*items) if len(items) < 100 else ANY)


def object_type(fields: dict[str, Schema]) -> Schema:
    return object_of(fields) if fields else {"type": "object"}


def _show(node: nodes.Node | None) -> str:
    path = path_of(node)
    return "'" + "".join(f"[{k}]" if isinstance(k, int) else f".{k}" for k in path)[1:] + "'" if path else "the value"


class Inference:
    """Reads one string. `known` holds the paths that tests have shown to be there."""

    def __init__(self, lookup: Callable[[str, str | None, int], Schema], report: Report, known: Known) -> None:
        self.lookup = lookup
        self.report = report
        self.known = known
        self.locals: Locals = {}

    def of(self, node: Any, soft: bool = False) -> Schema:
        """`soft`: a missing value is caught further out."""
        found = self.compute(node, soft)
        return without_null(found) if self.known and path_of(node) in self.known else found

    def given(self, test: Any, holds: bool, node: Any) -> Schema:
        before, self.known = self.known, self.known | present(test, holds)
        found = self.of(node)
        self.known = before
        return found

    def compute(self, node: Any, soft: bool) -> Schema:
        match node:
            case nodes.Name():
                return self.locals[node.name] if node.name in self.locals else self.lookup(node.name, None, node.lineno)
            case nodes.Getattr() | nodes.Getitem():
                return self.child(node, soft)
            case nodes.Const():
                return literal_type(node.value)
            case nodes.Filter():
                return self.filter(node, soft)
            case nodes.Call():
                return self.call(node)
            case nodes.List() | nodes.Tuple():
                return list_type([self.of(item) for item in node.items])
            case nodes.Dict():
                for pair in node.items:
                    self.of(pair.key)
                pairs = [(pair.key, self.of(pair.value)) for pair in node.items]
                fields = {k.value: part for k, part in pairs if isinstance(k, nodes.Const) and isinstance(k.value, str)}
                return object_type(fields if len(fields) == len(pairs) else {})
            case nodes.CondExpr():
                self.of(node.test)
                other = NULL if node.expr2 is None else self.given(node.test, False, node.expr2)
                return union(self.given(node.test, True, node.expr1), other)
            case nodes.And():
                return union(self.of(node.left), self.given(node.left, True, node.right))
            case nodes.Or():
                return union(without_null(self.of(node.left)), self.given(node.left, False, node.right))
            case nodes.BinExpr():
                return self.arithmetic(node)
            case nodes.Neg() | nodes.Pos():
                self.use(node.node, self.of(node.node), "a sign", "number", "boolean")
                return NUMBER
            case nodes.Compare():
                return self.compare(node)
            case nodes.Template():
                self.block(node.body)
                return STRING
        for part in node.iter_child_nodes():
            self.of(part, isinstance(node, nodes.Test) and node.name in SOFT_TESTS)
        if isinstance(node, nodes.Test | nodes.Not):
            return BOOLEAN
        return STRING if isinstance(node, nodes.Concat | nodes.TemplateData) else ANY

    def use(self, node: Any, found: Schema, purpose: str, *wanted: str) -> Schema:
        """Report a value that may be null, or that is of none of the wanted kinds."""
        subject = _show(node)
        if wanted and not may_be(found, *wanted):
            message = f"{subject} is {describe(found)}, and {purpose} needs {' or '.join(wanted)}."
            self.report(node.lineno, "wrong_type", message, "")
            return ANY
        if is_nullable(found) and "any" not in kinds(found):
            self.report(node.lineno, "maybe_null", f"{subject} may be null, which {purpose} can't take.", OPTIONAL_FIX)
        return without_null(found)

    def child(self, node: nodes.Getattr | nodes.Getitem, soft: bool) -> Schema:
        key = key_of(node)
        if isinstance(node.node, nodes.Name) and node.node.name == "errors" and "errors" not in self.locals:
            return self.lookup("errors", key if isinstance(key, str) else None, node.lineno)
        holder = self.of(node.node, soft)
        if isinstance(node, nodes.Getitem) and key is None:
            self.of(node.arg)
            holder = without_null(holder) if soft else self.use(node.node, holder, "[ ]", *SEQUENCE)
            if isinstance(node.arg, nodes.Slice):
                return holder
            return item_type(holder) if kinds(holder) == {"array"} else ANY
        return self.field(node.node, holder, key, soft or path_of(node) in self.known)

    def field(self, node: Any, holder: Schema, key: Any, soft: bool) -> Schema:
        found: list[Schema] = []
        names: list[str] = []
        for option in options(holder):
            kind, fields = option.get("type"), option.get("properties", {})
            names += fields
            if kind == "object" and str(key) in fields:
                found.append(as_schema(fields[str(key)]))
            elif kind == "object" and not is_closed(option):
                found.append(ANY if "patternProperties" in option else as_schema(option.get("additionalProperties")))
            elif kind in ("array", "string") and isinstance(key, int):
                found.append(item_type(option))
            elif kind is None:
                found.append(ANY)
        if found and not soft and is_nullable(holder):
            self.use(node, holder, f"reading '{key}'")
        elif not found and (not soft or get_close_matches(str(key), names, 1, 0.75)):
            shown = "" if names else f" is {describe(holder)}, which"
            fix = suggest(str(key), dict.fromkeys(names))
            if key in ("length", "size", "count") and not names:
                fix = "Write | length."
            elif kinds(holder) == {"string"}:
                fix = "For a model's answer to have fields, declare them in its 'output'."
            self.report(node.lineno, "unknown_field", f"{_show(node)}{shown} has no field '{key}'.", fix)
        return union(*found)

    def filter(self, node: nodes.Filter, soft: bool) -> Schema:
        subject = self.of(node.node, node.name in SOFT_FILTERS or (soft and node.name in ITEM_FILTERS))
        arguments = [self.of(part) for part in (*node.args, *(word.value for word in node.kwargs))]
        if node.name in SOFT_FILTERS:
            return union(without_null(subject), arguments[0] if arguments else STRING)
        takes, gives = FILTER_TYPES.get(node.name, (None, ANY))
        if takes is not None:
            subject = self.use(node.node, subject, f"'{node.name}'", *takes)
        item = item_type(subject)
        plucked = self.plucked(node, item)
        if node.name == "map":
            named = node.args[0].value if node.args and isinstance(node.args[0], nodes.Const) else None
            each = FILTER_TYPES.get(str(named), (None, ANY))[1] if node.args else plucked
            each = ANY if named in ("int", "float") and len(arguments) > 1 else each
            return array_of(each if isinstance(each, dict) else ANY)
        if node.name in ("selectattr", "rejectattr") and (path := _attribute(node)):
            return array_of(_narrowed(without_null(item), path))
        found = gives if isinstance(gives, dict) else gives(subject)
        return union(found, *arguments) if node.name in ("int", "float") else found

    def plucked(self, node: nodes.Filter, item: Schema) -> Schema:
        """The type of what a filter's `attribute` finds in each item."""
        tested = node.args[1].value if len(node.args) > 1 and isinstance(node.args[1], nodes.Const) else None
        defaulted = any(word.key == "default" for word in node.kwargs)
        path = _attribute(node)
        if not path or "," in path:
            return ANY
        if not (defaulted or tested in SOFT_TESTS):
            if is_nullable(item) and "any" not in kinds(item):
                message = f"an item may be null, and then has no '{path}'."
                self.report(node.lineno, "maybe_null", message, "Drop the null items first, with | select.")
            item = without_null(item)
        for key in path.split("."):
            holder = nodes.Name("item", "load", lineno=node.lineno)
            item = self.field(holder, item, int(key) if key.isdecimal() else key, defaulted or tested in SOFT_TESTS)
        return ANY if defaulted else item

    def call(self, node: nodes.Call) -> Schema:
        for part in (*node.args, *(word.value for word in node.kwargs)):
            self.of(part)
        if not isinstance(node.node, nodes.Getattr):
            return array_of(INTEGER) if path_of(node.node) == ("range",) else ANY
        method, holder = node.node.attr, node.node.node
        self.use(holder, self.of(holder), f"{method}()", "object" if method in OBJECT_METHODS else "string")
        return METHOD_TYPES.get(method, ANY)

    def arithmetic(self, node: nodes.BinExpr) -> Schema:
        sign = node.operator
        takes = ("number", "boolean", *_ALSO_TAKES.get(sign, ()))
        left = self.use(node.left, self.of(node.left), f"'{sign}'", *takes)
        if sign == "%" and may_be(left, "string"):
            self.of(node.right)
            return STRING if kinds(left) == {"string"} else ANY
        right = self.use(node.right, self.of(node.right), f"'{sign}'", *takes)
        both = kinds(left) | kinds(right)
        if both <= {"number", "boolean"}:
            return INTEGER if left.get("type") == right.get("type") == "integer" and sign not in ("/", "**") else NUMBER
        if sign == "+" and "any" not in both and kinds(left).isdisjoint(kinds(right)):
            message = f"'+' can't add {describe(left)} and {describe(right)}."
            self.report(node.lineno, "wrong_type", message, "Join text with ~, or convert it with | int.")
        if both == {"array"}:
            return array_of(union(item_type(left), item_type(right)))
        return STRING if both == {"string"} else ANY

    def compare(self, node: nodes.Compare) -> Schema:
        left_node, left = node.expr, self.of(node.expr)
        for operand in node.ops:
            right_node, right = operand.expr, self.of(operand.expr)
            if operand.op in _ORDERING:
                sides = [self.use(n, t, "a comparison") for n, t in ((left_node, left), (right_node, right))]
                one, other = ({"number" if kind == "boolean" else kind for kind in kinds(side)} for side in sides)
                if "any" not in one | other and one.isdisjoint(other):
                    message = f"{describe(left)} and {describe(right)} can't be put in order."
                    self.report(node.lineno, "wrong_type", message, "Convert text with | int or | float.")
            elif operand.op in ("in", "notin"):
                self.use(right_node, right, "'in'", *SEQUENCE)
                for choice in right_node.items if isinstance(right_node, nodes.List | nodes.Tuple) else ():
                    self.choice(left_node, left, choice)
            else:
                self.choice(left_node, left, right_node)
                self.choice(right_node, right, left_node)
            left_node, left = right_node, right
        return BOOLEAN

    def choice(self, node: nodes.Node, found: Schema, other: nodes.Node) -> None:
        """Report a comparison with a word that the value can never be."""
        choices = options(without_null(found))
        if isinstance(other, nodes.Const) and isinstance(other.value, str) and all("enum" in c for c in choices):
            words = [str(word) for option in choices for word in option["enum"]]
            if other.value and other.value not in words:
                message = f"{_show(node)} is never '{other.value}'."
                self.report(other.lineno, "never_equal", message, suggest(other.value, words))

    def block(self, body: list[nodes.Node], known: Known = frozenset()) -> Locals:
        """Read some statements, and give the local names as they leave them."""
        before = self.locals, self.known
        self.locals, self.known = dict(self.locals), self.known | known
        for node in body:
            self.statement(node)
        after = self.locals
        self.locals, self.known = before
        return after

    def statement(self, node: nodes.Node) -> None:
        if isinstance(node, nodes.If):
            failed: Known = frozenset()
            ends = []
            for arm in (node, *node.elif_):
                self.block([arm.test], failed)
                ends.append(self.block(arm.body, failed | present(arm.test, True)))
                failed |= present(arm.test, False)
            ends.append(self.block(node.else_, failed))
            self.locals |= {name: ANY for end in ends for name in end if end[name] is not self.locals.get(name)}
        elif isinstance(node, nodes.For):
            item = item_type(self.use(node.iter, self.of(node.iter), "a for loop", *SEQUENCE))
            before = self.locals, self.known
            self.bind(node.target, item)
            self.locals["loop"] = _LOOP
            self.block([node.test] if node.test else [])
            self.block(node.body, present(node.test, True) | present(node.iter, True))
            self.locals, self.known = before
            self.block(node.else_)
        elif isinstance(node, nodes.Assign):
            self.bind(node.target, bounded(self.of(node.node)))
        elif isinstance(node, nodes.AssignBlock):
            self.block(node.body)
            self.bind(node.target, STRING)
        else:
            self.of(node)

    def bind(self, target: nodes.Node, found: Schema) -> None:
        names = [target.name] if isinstance(target, nodes.NSRef) else targets(target)
        self.locals = self.locals | dict.fromkeys(names, found if isinstance(target, nodes.Name) else ANY)
        self.known = frozenset(path for path in self.known if path[0] not in names)


def _attribute(node: nodes.Filter) -> str | None:
    given = [word.value for word in node.kwargs if word.key == "attribute"]
    first = next(iter(given or (node.args if node.name in ("selectattr", "rejectattr", "groupby") else ())), None)
    return first.value if isinstance(first, nodes.Const) and isinstance(first.value, str) else None


def _narrowed(item: Schema, path: str) -> Schema:
    """An item whose field has passed some test: the field may no longer be what its type says."""
    name = path.partition(".")[0]
    if name not in item.get("properties", {}):
        return item if "properties" in item else ANY
    return {**item, "properties": {**item["properties"], name: ANY}}
