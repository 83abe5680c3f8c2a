"""Makes a YAML text hold new data by changing only the characters that must change.

A library that loads and dumps would keep the comments, but not the spacing, folding and indentation around them.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from perdure.errors import FlowError, InvalidError
from perdure.flows.document import read_document
from perdure.server.editing import spelling
from perdure.server.editing.spans import Entry, Span, spans_of

Splice = tuple[int, int, str]

BOM = "\ufeff"
_REST_OF_LINE = re.compile(r"[^\r\n]*")
_OPENING_COMMENT = re.compile(r" *:? *(?:[|>][-+\d]*)?( +#[^\r\n]*)")
_BLANK_LINE = re.compile(r"\r?\n *\r?\n")
COMMENTS_ABOVE = re.compile(r"((?:\r?\n *(?=\r?\n))*+)(?:\r?\n *#[^\r\n]*)*+\r?\n *")


def rewrite(text: str, old: Any, new: Any) -> str:
    """`old` is what the text holds now. The result is read back, so it never holds anything but `new`."""
    bom, text = BOM * text.startswith(BOM), text.removeprefix(BOM)
    root, newline = spans_of(text), "\r\n" if "\r\n" in text else "\n"
    # A comment that is indented too far would become part of a new `|` block, so quotes are the second choice.
    for blocks in (True, False):
        pieces, at = [], 0
        for start, end, put in sorted(_Splicer(text, blocks).inside(root, old, new), key=lambda splice: splice[:2]):
            pieces += [text[at:start], put.replace("\n", newline)]
            at = end
        result = "".join(pieces) + text[at:]
        with suppress(FlowError):
            if same_data(read_document(result, "").data, new):
                return bom + result
    raise not_editable()


def not_editable() -> InvalidError:
    cause = "This part of the file is shared through an anchor, too deep or too large, or written in an unusual way."
    return InvalidError("not_editable", f"{cause} Change it in the YAML view.")


def same_data(one: Any, other: Any) -> bool:
    """Unlike ==, it tells true from 1. The order of keys does not count."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same_data(part, other[key]) for key, part in one.items())
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(same_data, one, other, strict=True))
    return type(one) is type(other) and one == other


def _pairing(span: Span, old: Any, new: Any) -> dict[Any, Entry]:
    """The written entries that live on, by their new key or index."""
    entries = {entry.key: entry for entry in span.entries}
    if isinstance(new, list):
        gone = max(len(old) - len(new), 0)
        first = next((at for at, pair in enumerate(zip(old, new, strict=False)) if not same_data(*pair)), len(new))
        return {at: entries[at + gone * (at >= first)] for at in range(min(len(old), len(new)))}
    kept = {key: entries[key] for key in new if key in entries}
    if len(old) == len(new):
        renamed = ((was, key) for was, key in zip(old, new, strict=True) if was not in new and key not in old)
        kept |= {key: entries[was] for was, key in renamed if was in entries}
    return kept


class _Splicer:
    def __init__(self, text: str, blocks: bool) -> None:
        self.text = text
        self.blocks = blocks

    def inside(self, span: Span, old: Any, new: Any) -> Iterator[Splice]:
        kept, before = _pairing(span, old, new), None
        living = {entry.key for entry in kept.values()}
        for at, entry in enumerate(span.entries):
            if entry.key not in living and entry.key != "<<":
                yield self.removal(span, at, leading=not any(e.key in living for e in span.entries[:at]))
        for key, value in new.items() if isinstance(new, dict) else enumerate(new):
            if key in kept:
                before = kept[key]
                if isinstance(key, str) and key != before.key:
                    yield before.start, before.head, spelling.scalar(key, inline=span.inline)
                yield from self.change(span, before, old[before.key], value)
            # What `<<` brought in is written out only once it differs.
            elif isinstance(key, int) or key not in old or not same_data(old[key], value):
                yield self.insertion(span, before, key, value)

    def change(self, holder: Span, entry: Entry, old: Any, new: Any) -> Iterator[Splice]:
        span = entry.value
        if same_data(old, new):
            return
        if span.entries and type(old) is type(new) and (_pairing(span, old, new) or span.entries[0].key == "<<"):
            yield from self.inside(span, old, new)
        elif holder.inline:
            yield entry.head, span.end, ": " * isinstance(entry.key, str) + spelling.in_brackets(new)
        else:
            yield self.replacement(entry, new)

    def replacement(self, entry: Entry, new: Any) -> Splice:
        """The comment on the entry's line stays on it."""
        text, end = self.text, self.line_end(entry.value.end)
        opening = _OPENING_COMMENT.match(text, entry.head)
        comment = opening[1] if opening else text[entry.value.end : end].rstrip()
        first, newline, rest = spelling.below(new, self.column(entry), blocks=self.blocks).partition("\n")
        return entry.head, end, ":" * isinstance(entry.key, str) + first + comment + newline + rest

    def insertion(self, holder: Span, before: Entry | None, key: str | int, value: Any) -> Splice:
        first = holder.entries[0]
        if holder.inline:
            put = spelling.in_brackets(value) if isinstance(key, int) else spelling.in_brackets({key: value})[1:-1]
            return (
                (before.value.end, before.value.end, f", {put}") if before else (first.start, first.start, f"{put}, ")
            )
        column = self.column(first)
        put, margin = spelling.entry(key, value, column, blocks=self.blocks), "\n" + " " * column
        if before is None:
            return first.start, first.start, put + margin
        gap = self.text[first.value.end : holder.entries[1].start] if holder.entries[1:] else ""
        end = self.line_end(before.value.end)
        return end, end, "\n" * bool(_BLANK_LINE.search(gap)) + margin + put

    def removal(self, holder: Span, at: int, *, leading: bool) -> Splice:
        """The comments right above an entry go with it. `leading`: no entry before it stays."""
        entry, others = holder.entries[at], holder.entries
        if not holder.inline:
            earliest = self.line_end(others[at - 1].value.end) if at else self.text.rfind("\n", 0, entry.start) - 1
            for above in COMMENTS_ABOVE.finditer(self.text, max(earliest, 0), entry.start):
                if above.end() == entry.start:
                    end = self.line_end(entry.value.end)
                    # Of the gaps on its two sides, one stays.
                    spare = entry is others[-1] or _BLANK_LINE.match(self.text, end)
                    return above.start() if spare else above.end(1), end, ""
        if leading and others[at + 1 :]:
            return entry.start, others[at + 1].start, ""
        return others[at - 1].value.end, entry.value.end, ""

    def column(self, entry: Entry) -> int:
        return entry.start - self.text.rfind("\n", 0, entry.start) - 1

    def line_end(self, at: int) -> int:
        rest = _REST_OF_LINE.match(self.text, at)
        return rest.end() if rest else at
