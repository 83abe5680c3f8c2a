"""Jinja's parser, narrowed to what a flow may write."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from inspect import signature
from typing import Any

from jinja2 import Environment, TemplateSyntaxError, nodes

from perdure.core.expressions.library import FILTERS, FUNCTIONS, METHODS, TESTS, Function, find
from perdure.core.expressions.meter import ExpressionError
from perdure.core.expressions.values import number

MAX_NESTING = 100
Path = tuple[str | int, ...]

_JINJA = Environment(keep_trailing_newline=True)
_STATEMENTS = (nodes.Template, nodes.Output, nodes.If, nodes.For, nodes.Assign, nodes.AssignBlock)
_signature = cache(signature)


@dataclass(frozen=True, slots=True)
class Parsed:
    """`tree` is an expression when the string is exactly one `{{ }}`. `path` is set when that is a plain path."""

    tree: nodes.Node
    path: Path | None


def has_markers(text: str) -> bool:
    return "{" in text and ("{{" in text or "{%" in text or "{#" in text)


def strings_in(template: Any) -> Iterator[str]:
    """The strings of a template that hold Jinja."""
    if isinstance(template, str):
        if has_markers(template):
            yield template
    elif isinstance(template, dict | list | tuple):
        for part in template.values() if isinstance(template, dict) else template:
            yield from strings_in(part)


def quote(text: str, line: int | None = None) -> str:
    """The line of a template that an error is about, cut short."""
    lines = re.split(r"\r\n|\r|\n", text.rstrip())
    shown = lines[min(line or 1, len(lines)) - 1].strip()
    if len(shown) > 100:
        shown = shown[max(0, shown.find("{{")) :]
    return f"`{shown[:100]}{'…' if len(shown) > 100 else ''}`"


def failure(text: str, line: int | None, cause: object) -> str:
    sentence = str(cause).strip()
    return f"In {quote(text, line)}: {sentence}{'' if sentence.endswith(('.', '?')) else '.'}"


def path_of(node: nodes.Node | None) -> Path | None:
    """`a.b['c'][0]` as a tuple, or None where any part is computed."""
    if isinstance(node, nodes.Name):
        return (node.name,)
    if isinstance(node, nodes.Getattr | nodes.Getitem) and (key := key_of(node)) is not None:
        above = path_of(node.node)
        return above and (*above, key)
    return None


def key_of(node: nodes.Getattr | nodes.Getitem) -> str | int | None:
    if isinstance(node, nodes.Getattr):
        return node.attr
    return node.arg.value if isinstance(node.arg, nodes.Const) and type(node.arg.value) in (str, int) else None


@lru_cache(maxsize=16384)
def parse(text: str) -> Parsed:
    try:
        template = _JINJA.parse(text)
        _vet(template, text, 0)
    except TemplateSyntaxError as error:
        raise ExpressionError(failure(text, error.lineno, error.message), error.lineno) from None
    except RecursionError, ValueError:
        raise ExpressionError(failure(text, 1, "the expression is too long or too deeply nested")) from None
    match template.body:
        case [nodes.Output(nodes=[only])] if not isinstance(only, nodes.TemplateData):
            return Parsed(only, path_of(only))
    return Parsed(template, None)


def _vet(node: nodes.Node, text: str, depth: int) -> None:
    if depth > MAX_NESTING:
        raise RecursionError
    for name, value in node.iter_fields():
        if isinstance(value, list):
            value[:] = map(_null_as_constant, value)
        else:
            setattr(node, name, _null_as_constant(value))
    try:
        _allow(node)
    except (ValueError, ExpressionError) as error:
        raise ExpressionError(failure(text, node.lineno, error), node.lineno) from None
    for part in node.iter_child_nodes():
        _vet(part, text, depth + 1)


def _null_as_constant(node: Any) -> Any:
    """JSON and YAML spell `none` as `null`, which Jinja takes for a name."""
    is_null = isinstance(node, nodes.Name) and node.name == "null" and node.ctx == "load"
    return nodes.Const(None, lineno=node.lineno) if is_null else node


def _allow(node: nodes.Node) -> None:
    if not isinstance(node, (nodes.Expr, nodes.Helper, *_STATEMENTS)) or getattr(node, "recursive", False):
        raise ValueError("only the tags if, for, set and raw are allowed, without recursion")
    if isinstance(node, nodes.AssignBlock) and node.filter:
        raise ValueError("a set block takes no filter. Apply it where the value is used")
    if isinstance(node, nodes.Const):
        number(node.value)
    elif isinstance(node, nodes.Tuple) and any(isinstance(item, nodes.Slice) for item in node.items):
        raise ValueError("a slice stands alone in its brackets")
    elif isinstance(node, nodes.Filter):
        _bind(node, node.name, find(FILTERS, "filter", node.name), 2)
    elif isinstance(node, nodes.Test):
        _bind(node, node.name, find(TESTS, "test", node.name), 2)
    elif isinstance(node, nodes.Call):
        if isinstance(node.node, nodes.Getattr):
            _bind(node, node.node.attr, find(METHODS, "method", node.node.attr), 2)
        elif not isinstance(node.node, nodes.Name):
            raise ValueError("only methods and functions can be called")
        elif (name := node.node.name) not in FUNCTIONS and (name == "len" or name in FILTERS):
            raise ValueError(f"there is no function '{name}'. Write x | {'length' if name == 'len' else name}")
        else:
            _bind(node, name, find(FUNCTIONS, "function", name), 1)


def _bind(call: nodes.Filter | nodes.Test | nodes.Call, name: str, function: Function, given: int) -> None:
    if call.dyn_args or call.dyn_kwargs:
        raise ValueError("arguments can't be spread with * or **")
    try:
        _signature(function).bind(*range(given + len(call.args)), **{str(word.key): 0 for word in call.kwargs})
    except TypeError as error:
        raise ValueError(f"wrong arguments for '{name}': {error}") from None


def as_condition(written: str | bool) -> str | bool:
    """A condition, written bare or as one `{{ }}`, in its braced form."""
    if isinstance(written, bool):
        return written
    if not isinstance(written, str) or not written.strip():
        raise ValueError("a condition is an expression such as `a > 1`, or true or false")
    written = written.strip()
    braced = "{{ " + written + " }}"
    if not has_markers(written):
        return braced
    for candidate in (written, braced):
        try:
            if isinstance(parse(candidate).tree, nodes.Expr):
                return candidate
        except ExpressionError:
            # Bad syntax inside one pair of braces is reported where the names are read.
            if candidate is written and re.fullmatch(r"\{\{(?:(?!\{\{).)*\}\}", written, re.DOTALL):
                return written
    bare = re.sub(r"""(['"]?)\{\{\s*(.*?)\s*\}\}\1""", r"\2", written[:200])
    fix = "Write one expression" if "{%" in bare else f'Write it as one expression: "{{{{ {bare} }}}}"'
    raise ValueError(f"{quote(written)} is text, which is always true. {fix}")
