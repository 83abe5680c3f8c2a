"""What each filter takes and gives. One that is not listed takes and gives anything."""

from collections.abc import Callable

from perdure.core.types import ANY, BOOLEAN, INTEGER, NUMBER, STRING, Schema, array_of
from perdure.flows.fitting import item_type, without_null

SEQUENCE = ("array", "string", "object")
Rule = tuple[tuple[str, ...] | None, Schema | Callable[[Schema], Schema]]
"""The kinds that it takes (empty: all but null; None: all), and its result."""


def _same_items(subject: Schema) -> Schema:
    return array_of(item_type(subject))


def _chosen_items(subject: Schema) -> Schema:
    return array_of(without_null(item_type(subject)))


_RULES: dict[str, Rule] = {
    "lower upper capitalize title trim truncate indent wordwrap striptags center replace format": ((), STRING),
    "string safe escape e tojson urlencode": (None, STRING),
    "split splitlines": ((), array_of(STRING)),
    "wordcount": ((), INTEGER),
    "fromjson": (("string",), ANY),
    "length count": (SEQUENCE, INTEGER),
    "join": (SEQUENCE, STRING),
    "any all": (SEQUENCE, BOOLEAN),
    "first last min max": (SEQUENCE, item_type),
    "list sort unique selectattr rejectattr": (SEQUENCE, _same_items),
    "select reject": (SEQUENCE, _chosen_items),
    "reverse": (SEQUENCE, lambda subject: subject if subject.get("type") in ("array", "string") else ANY),
    "batch": (SEQUENCE, array_of(array_of(ANY))),
    "map flatten zip groupby": (SEQUENCE, array_of(ANY)),
    "sum": (SEQUENCE, ANY),
    "items values dictsort": (("object",), array_of(ANY)),
    "keys": (("object",), array_of(STRING)),
    "combine": (("object",), {"type": "object"}),
    "dict": (("array", "object"), {"type": "object"}),
    "required": (None, without_null),
    "int": (None, INTEGER),
    "float": (None, NUMBER),
    "abs round": (("number", "boolean"), NUMBER),
}
FILTER_TYPES = {name: rule for names, rule in _RULES.items() for name in names.split()}

_METHODS = {
    "lower upper capitalize title casefold strip lstrip rstrip replace format join removeprefix removesuffix": STRING,
    "split rsplit splitlines keys": array_of(STRING),
    "startswith endswith": BOOLEAN,
    "find rfind count": INTEGER,
    "items values": array_of(ANY),
}
METHOD_TYPES = {name: result for names, result in _METHODS.items() for name in names.split()}
