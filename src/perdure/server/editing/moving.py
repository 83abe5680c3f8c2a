"""Moves an entry of a mapping as text, so that its style and its comments go along."""

import re
import textwrap
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from perdure.errors import FlowError
from perdure.flows.document import read_document
from perdure.server.editing.spans import spans_of
from perdure.server.editing.splicing import BOM, COMMENTS_ABOVE, same_data

Keys = Sequence[str | int]


class _Extent(NamedTuple):
    start: int
    end: int
    margin: str


def carried(before: str, after: str, moves: Sequence[tuple[Keys, Keys]]) -> str | None:
    """`after`, with the entry at each second place replaced by the text that the first place has in `before`.

    None if that would change the data, apart from the order of keys.
    """
    bom, old, new = BOM * after.startswith(BOM), before.removeprefix(BOM), after.removeprefix(BOM)
    with suppress(LookupError, FlowError):
        pairs, result = [(_extent(new, to), _extent(old, origin)) for origin, to in moves], new
        for to, origin in sorted(pairs, reverse=True):
            lines = re.sub(f"(?m)^{origin.margin}", "", old[origin.start : origin.end])
            result = result[: to.start] + textwrap.indent(lines, to.margin).lstrip(" ") + result[to.end :]
        if same_data(read_document(result, "").data, read_document(new, "").data):
            return bom + result
    return None


def _extent(text: str, place: Keys) -> _Extent:
    """From the first comment above the entry to the end of its last line. In brackets, just the entry."""
    span, earliest = spans_of(text), 0
    for key in place:
        holder, at = span, {entry.key: at for at, entry in enumerate(span.entries)}[key]
        entry, earliest = holder.entries[at], holder.entries[at - 1].value.end if at else earliest
        span, above, earliest = entry.value, COMMENTS_ABOVE.finditer(text, earliest, entry.start), entry.head
    if holder.inline:
        return _Extent(entry.start, span.end, "")
    lead = next((found[0].lstrip() for found in above if found.end() == entry.start), "")
    end = span.end + len(re.split(r"[\r\n]", text[span.end :], maxsplit=1)[0])
    return _Extent(entry.start - len(lead), end, " " * (entry.start - text.rfind("\n", 0, entry.start) - 1))
