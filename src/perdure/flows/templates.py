"""Checking a template, a tree of literals and expressions, against the names that it can see."""

from collections.abc import Callable
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from perdure.core.expressions import ExpressionError
from perdure.core.expressions.names import Known
from perdure.core.expressions.syntax import failure, has_markers, parse
from perdure.core.types import ANY, Mismatch, Schema, conform, describe
from perdure.core.types.schema import kind_of, options
from perdure.errors import suggest
from perdure.flows.document import Place
from perdure.flows.fitting import as_schema, is_closed, item_type, kinds, literal_type, misfits, wrong_type
from perdure.flows.inference import Inference, list_type, object_type
from perdure.flows.source import Source


class UnknownName(Exception):
    """Its arguments are the cause and the fix."""


@dataclass(frozen=True)
class Templates:
    """`base` is the place of the node whose settings these are. `lookup` takes a name and, for `errors`, its field."""

    source: Source
    base: Place
    lookup: Callable[[str, str | None], Schema]
    known: Known

    def check(self, place: Place, template: Any, wanted: Schema = ANY) -> Schema:
        """The template's type. Reports its mistakes, and those that keep it from being what is wanted."""
        if isinstance(template, str) and has_markers(template):
            found = self._expression(place, template)
            for misfit in misfits(found, wanted, _name(place)):
                self._report(place, *misfit)
            return found
        if not isinstance(template, dict | list):
            self._literal(place, template, wanted)
            # A null that is written out holds a place for something else.
            return ANY if template is None else literal_type(template)
        fitting = [option for option in options(wanted) if option.get("type") in (None, kind_of(template))]
        inner = fitting[0] if len(fitting) == 1 else ANY
        if isinstance(template, list):
            item = item_type(inner)
            found = list_type([self.check((*place, at), part, item) for at, part in enumerate(template)])
        else:
            found = self._object(place, template, inner)
        if not fitting:
            self._report(place, *wrong_type(found, wanted, _name(place)))
        return found

    def _object(self, place: Place, template: dict[str, Any], wanted: Schema) -> Schema:
        fields = wanted.get("properties", {})
        absent = [name for name in fields if name not in template]
        meant = []
        for name in template if is_closed(wanted) else ():
            if name not in fields:
                meant += get_close_matches(name, absent, 1)
                message = f"'{_name(place)}' takes no '{name}'."
                self._report((*place, name), "unknown_field", message, suggest(name, absent or fields))
        for name in wanted.get("required", ()):
            if name not in template and name not in meant:
                fix = f"Add it: {describe(as_schema(fields.get(name)))}."
                self._report(place, "missing_field", f"'{_name(place)}' lacks '{name}'.", fix)
        others = None if "patternProperties" in wanted else wanted.get("additionalProperties")
        return object_type(
            {
                name: self.check((*place, name), part, as_schema(fields.get(name, others)))
                for name, part in template.items()
            }
        )

    def _literal(self, place: Place, value: Any, wanted: Schema) -> None:
        if "any" in kinds(wanted):
            return
        found = {"type": kind_of(value)}
        if kinds(found).isdisjoint(kinds(wanted)):
            code, message, _ = wrong_type(found, wanted, _name(place))
            fix = "Put it in quotes." if "string" in kinds(wanted) and value is not None else ""
            if "number" in kinds(wanted) and isinstance(value, str) and value.isdigit():
                fix = "Write the number with no quotes and no leading zero."
            self._report(place, code, message, fix)
        elif (isinstance(value, float) or wanted.keys() - {"type", "description", "default"}) and "$ref" not in str(
            wanted
        ):
            try:
                conform(value, wanted)
            except Mismatch as error:
                self._report(place, "wrong_type", error.message.replace("The value", f"'{_name(place)}'", 1), "")

    def _expression(self, place: Place, text: str) -> Schema:
        def report(line: int, code: str, cause: str, fix: str) -> None:
            self.source.report((*self.base, *place), code, failure(text, line, cause), fix, line)

        def lookup(name: str, field: str | None, line: int) -> Schema:
            try:
                return self.lookup(name, field)
            except UnknownName as error:
                report(line, "unknown_name", *error.args)
                return ANY

        try:
            tree = parse(text).tree
        except ExpressionError as error:
            self.source.report((*self.base, *place), "expression", error.message, None, error.line)
            return ANY
        return Inference(lookup, report, self.known).of(tree)

    def _report(self, place: Place, code: str, message: str, fix: str) -> None:
        self.source.report((*self.base, *place), code, message, fix)


def _name(place: Place) -> str:
    return ".".join(map(str, place))
