"""Cuts a document's blocks into passages: whole paragraphs where they fit, each under its headings."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import NamedTuple

MAX_CHARS = 1000
SHORT_CHARS = 150
"""A shorter paragraph is joined to its neighbour, since it seldom makes sense alone."""
HEADING_CHARS = 200
MAX_PASSAGES = 50_000

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\xad\ufeff\ufffe\uffff\ud800-\udfff]")
_BREAKS = [
    re.compile(sign) for sign in (r"[.!?؟।][\"'”’)]*\s+|[。！？][”’」』）]*", r"\n", r"[,;:]\s+|[，；、]", r"\s+")
]


class Unreadable(Exception):
    """Why a file can't be added, and what to do about it."""


class Block(NamedTuple):
    """A paragraph, or with a `level` a heading. A record, such as a row of a CSV file, stands `alone`."""

    text: str
    level: int = 0
    page: int | None = None
    alone: bool = False


class Piece(NamedTuple):
    text: str
    page: int | None


def cut(blocks: Iterable[Block]) -> list[Piece]:
    pieces = []
    for heading, block in _joined(blocks):
        for part in _parts(block.text):
            pieces.append(Piece(f"{heading}\n{part}".strip(), block.page))
            if len(pieces) > MAX_PASSAGES:
                raise Unreadable(f"It has more than {MAX_PASSAGES:,} passages. Split it.")
    if not pieces:
        raise Unreadable("It holds no text.")
    return pieces


def _joined(blocks: Iterable[Block]) -> Iterator[tuple[str, Block]]:
    held: tuple[str, Block] | None = None
    for heading, block in _headed(blocks):
        if held and held[0] == heading and _belong_together(held[1], block):
            held = heading, held[1]._replace(text=f"{held[1].text}\n{block.text}")
            continue
        if held:
            yield held
        held = heading, block
    if held:
        yield held


def _belong_together(first: Block, second: Block) -> bool:
    if first.alone or second.alone or first.page != second.page:
        return False
    if _weight(first.text) < SHORT_CHARS:
        return True
    # In plain text and PDF a short line that is no sentence is a heading, and belongs to what follows.
    is_remark = _weight(second.text) < SHORT_CHARS and second.text[-1] in ".!?。！？"
    return is_remark and len(first.text) + len(second.text) < MAX_CHARS / 2


def _weight(text: str) -> int:
    """A Chinese character says about as much as three Latin letters, and takes three bytes."""
    return len(text.encode())


def _headed(blocks: Iterable[Block]) -> Iterator[tuple[str, Block]]:
    """Each paragraph with the headings over it. A heading with nothing under it is a paragraph."""
    over: list[Block] = []
    bare = False
    for block in blocks:
        text = unicodedata.normalize("NFC", _CONTROLS.sub("", block.text)).replace("\xa0", " ")
        if not (text := "\n".join(line.rstrip() for line in text.strip().splitlines())):
            continue
        if not block.level or len(text) > HEADING_CHARS:
            bare = False
            yield _title(over), block._replace(text=text)
            continue
        if bare and over[-1].level >= block.level:
            yield _title(over[:-1]), over[-1]
        over = [*(one for one in over if one.level < block.level), block._replace(text=" ".join(text.split()))]
        bare = True
    if bare:
        yield _title(over[:-1]), over[-1]


def _title(headings: list[Block]) -> str:
    return " > ".join(dict.fromkeys(heading.text for heading in headings))


def _parts(text: str) -> Iterator[str]:
    """Parts of about one size, each ending at the best break near its end."""
    start = 0
    while (left := len(text) - start) > MAX_CHARS:
        size = left // -(-left // MAX_CHARS)
        window = start + size // 2, start + min(size + size // 4, MAX_CHARS)
        ends = next(filter(None, ([found.end() for found in sign.finditer(text, *window)] for sign in _BREAKS)), None)
        end = min(ends, key=lambda at, ideal=start + size: abs(at - ideal)) if ends else start + size  # type: ignore[misc]
        if part := text[start:end].strip():
            yield part
        start = end
    yield text[start:]
