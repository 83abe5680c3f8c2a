"""Following a rename through the expressions that read the old name."""

from collections.abc import Callable
from typing import Any

from jinja2 import Environment

from perdure.core.expressions import ExpressionError, reads
from perdure.core.expressions.syntax import has_markers
from perdure.server.editing.kinds import body_outputs, model_of, roles_of
from perdure.server.editing.sketch import nodes_in

_LEXER = Environment(keep_trailing_newline=True)
_NOT_READ_AFTER = (".", "|", "is")
_NOT_READ_BEFORE = ("=", "(")


def rename_reads(holder: dict[str, Any], old: tuple[str, ...], new: str) -> None:
    """Through a flow, or the body of a node. `old` is a name such as ("claim",) or a field, ("inputs", "order")."""
    if model := model_of(holder):
        _rename_settings(holder, list(body_outputs(model)), old, new)
    else:
        _rename_settings(holder, ["outputs", "defaults", "on_failure"], old, new)
    for node in nodes_in(holder).values():
        if model := model_of(node):
            own = (key for key, role in roles_of(model).items() if role != "type" and key not in body_outputs(model))
            _rename_settings(node, [key for key in own if old[0] not in model.LOCALS.get(key, ())], old, new)
            hidden = old[-1] in nodes_in(node) and old[0] != "inputs"
            if body_outputs(model) and not hidden and old[0] not in model.BODY_NAMES:
                rename_reads(node, old, new)


def _rename_settings(holder: dict[str, Any], keys: list[str], old: tuple[str, ...], new: str) -> None:
    def template(text: str) -> str:
        return _renamed(text, old, new)

    def condition(text: str) -> str:
        return template(text) if has_markers(text) else template("{{ " + text + " }}")[3:-3]

    roles = roles_of(model) if (model := model_of(holder)) else {}
    for key in holder.keys() & keys:
        holder[key] = _each_text(holder[key], condition if roles.get(key) == "condition" else template)


def _each_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _each_text(part, change) for key, part in value.items()}
    if isinstance(value, list):
        return [_each_text(part, change) for part in value]
    return change(value) if isinstance(value, str) else value


def _renamed(text: str, old: tuple[str, ...], new: str) -> str:
    """Prose, strings, fields, filters and the template's own variables of the same spelling are left alone."""
    try:
        if not any((read.name, read.field)[: len(old)] == old for read in reads(text)):
            return text
    except ExpressionError:
        return text
    tokens, at = [("", "", 0)] * 3, 0
    for _, kind, value in _LEXER.lex(text):
        if (found := text.find(value, at)) >= 0:
            at = found + len(value)
            tokens += [(kind, value, found)] * (kind != "whitespace")
    words = [value for _, value, _ in tokens]
    for index in reversed(range(3, len(tokens) - 1)):
        kind, value, start = tokens[index]
        if len(old) == 1:
            named = kind == "name" and words[index - 1] not in _NOT_READ_AFTER
        else:
            field = (kind, words[index - 1]) in (("name", "."), ("string", "["))
            named = field and words[index - 2] == old[0] and words[index - 3] != "."
        if named and value.strip("'\"") == old[-1] and words[index + 1] not in _NOT_READ_BEFORE:
            text = text[:start] + value.replace(old[-1], new) + text[start + len(value) :]
    return text
