"""Evaluate Jinja's syntax tree over plain JSON.

Walking the tree, where Jinja would compile it to Python, is the sandbox: only plain data and the functions
of `library` can be reached, and every step is metered.
"""

import re
from collections.abc import Callable, Mapping
from typing import Any

from jinja2 import nodes

from perdure.core.expressions.library import (
    FILTERS,
    FUNCTIONS,
    METHODS,
    OBJECT_METHODS,
    SOFT_FILTERS,
    SOFT_TESTS,
    TESTS,
    Function,
)
from perdure.core.expressions.meter import FUEL, ITEM, STEP, ExpressionError, Meter, OutOfFuel
from perdure.core.expressions.names import ITEM_FILTERS
from perdure.core.expressions.syntax import failure, has_markers, parse
from perdure.core.expressions.values import Missing, as_key, calculate, child, compare, items_of, kind
from perdure.errors import PerdureError

_WORDS = {"NoneType": "null", "str": "text", "dict": "object", "int": "number", "float": "number", "bool": "boolean"}
_FAULTS = (ValueError, TypeError, ArithmeticError, LookupError, AttributeError, RecursionError, PerdureError)


def render(template: Any, names: Mapping[str, Any], *, fuel: int = FUEL) -> Any:
    """Fill in a template. The result may share parts with `names`, which is never changed."""
    return _render(template, names, Meter(fuel))


def _render(template: Any, names: Mapping[str, Any], meter: Meter) -> Any:
    if isinstance(template, str):
        return _render_text(template, names, meter) if has_markers(template) else template
    if isinstance(template, dict):
        return {key: _render(part, names, meter) for key, part in template.items()}
    if isinstance(template, list | tuple):
        return [_render(part, names, meter) for part in template]
    return template


def _render_text(text: str, names: Mapping[str, Any], meter: Meter) -> Any:
    parsed = parse(text)
    walk = _Walk(names, meter)
    try:
        if parsed.path:
            return walk.value(parsed.tree)
        if isinstance(parsed.tree, nodes.Template):
            return walk.capture(parsed.tree.body)
        result = walk.value(parsed.tree)
        if not isinstance(result, str):
            # A list that repeats a list is cheap to build, and dear for whoever stores it.
            meter.weigh(result)
        return result
    except _FAULTS as error:
        cause = f"there is no field {error}" if isinstance(error, KeyError) else str(error)
        if isinstance(error, TypeError | AttributeError):
            cause = re.sub(r"'(\w+)'(?: object)?", lambda found: _WORDS.get(found[1], found[1]), cause)
        elif isinstance(error, OverflowError):
            cause = "a number is too large"
        message = failure(text, walk.line, cause[:600])
        raise (OutOfFuel if isinstance(error, OutOfFuel) else ExpressionError)(message) from None


class _Walk:
    __slots__ = ("line", "meter", "names", "scopes")

    def __init__(self, names: Mapping[str, Any], meter: Meter) -> None:
        self.names = names
        self.meter = meter
        self.scopes: list[dict[str, Any]] = [{}]
        self.line = 1

    def find(self, node: Any) -> Any:
        """An expression's value, or Missing."""
        self.meter.spend(STEP)
        return _EXPRESSIONS[type(node)](self, node)

    def value(self, node: Any) -> Any:
        self.meter.spend(STEP)
        found = _EXPRESSIONS[type(node)](self, node)
        if type(found) is Missing:
            self.line = node.lineno
            raise ValueError(str(found))
        return found

    def text(self, node: nodes.Node) -> str:
        if type(node) is nodes.CondExpr:
            chosen = node.expr1 if self.value(node.test) else node.expr2
            return "" if chosen is None else self.text(chosen)
        return self.meter.text(self.value(node))

    def name(self, node: nodes.Name) -> Any:
        for scope in reversed(self.scopes):
            if node.name in scope:
                return scope[node.name]
        return self.names[node.name] if node.name in self.names else Missing(self.names, node.name, "name")

    def field(self, node: nodes.Getattr) -> Any:
        holder = self.find(node.node)
        if type(holder) is dict and node.attr in holder:
            return holder[node.attr]
        if type(holder) is list and len(holder) == 2 and node.attr in ("grouper", "list"):
            return holder[node.attr == "list"]
        return child(self.meter, holder, node.attr)

    def item(self, node: nodes.Getitem) -> Any:
        holder = self.find(node.node)
        if not isinstance(node.arg, nodes.Slice):
            return child(self.meter, holder, self.value(node.arg))
        if not isinstance(holder, str | list):
            return holder if type(holder) is Missing else Missing(holder, "[:]")
        ends = (node.arg.start, node.arg.stop, node.arg.step)
        cut = slice(*(None if end is None else self.value(end) for end in ends))
        self.meter.spend(len(range(len(holder))[cut]) * (1 if isinstance(holder, str) else 8))
        return holder[cut]

    def apply(self, function: Function, node: nodes.Filter | nodes.Test | nodes.Call, *first: Any) -> Any:
        self.meter.spend(2 * STEP)
        named = {str(word.key): self.value(word.value) for word in node.kwargs}
        return function(self.meter, *first, *map(self.value, node.args), **named)

    def filter(self, node: nodes.Filter) -> Any:
        soft = node.name in SOFT_FILTERS or node.name in ITEM_FILTERS
        return self.apply(FILTERS[node.name], node, self.find(node.node) if soft else self.value(node.node))

    def test(self, node: nodes.Test) -> Any:
        operand = self.find(node.node) if node.name in SOFT_TESTS else self.value(node.node)
        return self.apply(TESTS[node.name], node, operand)

    def call(self, node: Any) -> Any:
        if isinstance(node.node, nodes.Name):
            return self.apply(FUNCTIONS[node.node.name], node)
        holder, method = self.value(node.node.node), node.node.attr
        if not isinstance(holder, dict if method in OBJECT_METHODS else str):
            raise ValueError(f"{kind(holder)} has no method '{method}'")
        return self.apply(METHODS[method], node, holder)

    def compare(self, node: nodes.Compare) -> bool:
        left = self.value(node.expr)
        for operand in node.ops:
            right = self.value(operand.expr)
            if not compare(self.meter, operand.op, left, right):
                return False
            left = right
        return True

    def calculate(self, node: nodes.BinExpr) -> Any:
        return calculate(self.meter, node.operator, self.value(node.left), self.value(node.right))

    def choose(self, node: nodes.CondExpr) -> Any:
        chosen = node.expr1 if self.value(node.test) else node.expr2
        return None if chosen is None else self.value(chosen)

    def capture(self, body: list[nodes.Node]) -> str:
        pieces: list[str] = []
        self.run(body, pieces)
        return self.meter.join(pieces)

    def run(self, body: list[nodes.Node], pieces: list[str]) -> None:
        for node in body:
            self.line = node.lineno
            if isinstance(node, nodes.Output):
                for part in node.nodes:
                    self.line = part.lineno
                    pieces.append(self.text(part))
            elif isinstance(node, nodes.If):
                self.run(next((arm.body for arm in (node, *node.elif_) if self.value(arm.test)), node.else_), pieces)
            elif isinstance(node, nodes.For):
                self.repeat(node, pieces)
            elif isinstance(node, nodes.Assign):
                self.bind(node.target, self.value(node.node))
            elif isinstance(node, nodes.AssignBlock):
                self.scopes.append({})
                text = self.capture(node.body)
                self.scopes.pop()
                self.bind(node.target, text)

    def repeat(self, node: nodes.For, pieces: list[str]) -> None:
        items = items_of(self.meter, self.value(node.iter), 2 * STEP)
        self.scopes.append({})
        if node.test:
            items = [item for item in items if self.passes(node, item)]
        size = len(items)
        for at, item in enumerate(items):
            loop = {"index": at + 1, "index0": at, "revindex": size - at, "revindex0": size - at - 1}
            self.scopes[-1] = {"loop": {**loop, "first": at == 0, "last": at == size - 1, "length": size}}
            self.bind(node.target, item)
            self.run(node.body, pieces)
        if not items:
            self.scopes[-1] = {}
            self.run(node.else_, pieces)
        self.scopes.pop()

    def passes(self, node: nodes.For, item: Any) -> bool:
        self.bind(node.target, item)
        return bool(self.value(node.test))

    def bind(self, target: Any, value: Any) -> None:
        if isinstance(target, nodes.Name):
            self.scopes[-1][target.name] = value
        elif isinstance(target, nodes.NSRef):
            scope: dict[str, Any] = next((scope for scope in reversed(self.scopes) if target.name in scope), {})
            if not isinstance(scope.get(target.name), dict):
                raise ValueError(f"'{target.name}' is not a namespace() that this template set")
            # A copy, since the object may be part of the run's data.
            self.meter.spend(ITEM * len(scope[target.name]))
            scope[target.name] = {**scope[target.name], target.attr: value}
        elif not isinstance(value, list) or len(value) != len(target.items):
            raise ValueError(f"{kind(value)} can't be unpacked into {len(target.items)} names")
        else:
            for part, item in zip(target.items, items_of(self.meter, value, STEP), strict=True):
                self.bind(part, item)


_EXPRESSIONS: dict[type, Callable[[_Walk, Any], Any]] = {
    nodes.Name: _Walk.name,
    nodes.Getattr: _Walk.field,
    nodes.Getitem: _Walk.item,
    nodes.Filter: _Walk.filter,
    nodes.Test: _Walk.test,
    nodes.Call: _Walk.call,
    nodes.Compare: _Walk.compare,
    nodes.CondExpr: _Walk.choose,
    nodes.Const: lambda walk, node: node.value,
    nodes.TemplateData: lambda walk, node: node.data,
    nodes.List: lambda walk, node: [walk.value(item) for item in node.items],
    nodes.Tuple: lambda walk, node: [walk.value(item) for item in node.items],
    nodes.Dict: lambda walk, node: {as_key(walk.meter, walk.value(p.key)): walk.value(p.value) for p in node.items},
    nodes.Concat: lambda walk, node: walk.meter.join([walk.text(part) for part in node.nodes]),
    nodes.And: lambda walk, node: walk.value(node.left) and walk.value(node.right),
    nodes.Or: lambda walk, node: walk.value(node.left) or walk.value(node.right),
    nodes.Not: lambda walk, node: not walk.value(node.node),
    nodes.Neg: lambda walk, node: -walk.value(node.node),
    nodes.Pos: lambda walk, node: +walk.value(node.node),
    **dict.fromkeys((nodes.Add, nodes.Sub, nodes.Mul, nodes.Div, nodes.FloorDiv, nodes.Mod), _Walk.calculate),
    nodes.Pow: _Walk.calculate,
}
