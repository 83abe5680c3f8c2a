"""PDF, as paragraphs with their pages, and without the lines that recur at the top or the foot of pages."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import pairwise
from statistics import median
from typing import Any, NamedTuple

import pypdfium2
from pypdfium2.raw import FPDF_ERR_PASSWORD, FPDF_PAGEOBJ_IMAGE

from perdure.knowledge.passages import Block, Unreadable

MAX_PAGES = 5000
MARGIN = 0.12
"""Of a page's height."""
EDGE_LINES = 3

_PAGE_NUMBER = re.compile(
    r"\W*(page|p\.|seite|página|第)?\s*\d{1,4}\s*((/|of|von|de|sur)\s*\d{1,4}|页)?\W*", re.IGNORECASE
)
_UNSPACED = "\u0e00-\u0e7f\u3000-\u9fff\uff00-\uffef"
_WRAP = re.compile(f"(?<=[{_UNSPACED}])\n(?=[{_UNSPACED}])")

# PDFium joins the halves of a word that a hyphen broke, and leaves this mark between them.
_BROKEN = re.compile(r"\b(\w+)\ufffe(\w+)")
_COMPOUND = re.compile(r"\b(\w+)-(?=(\w+))")


class Line(NamedTuple):
    """`bottom` and `height` are shares of the page's height."""

    text: str
    bottom: float
    height: float
    is_apart: bool = False
    """No other line is near it."""


def blocks(data: bytes, warn: Callable[[str], None]) -> Iterator[Block]:
    try:
        with pypdfium2.PdfDocument(data) as document:
            if len(document) > MAX_PAGES:
                raise Unreadable(f"It has more than {MAX_PAGES:,} pages. Split it.")
            pages, pictured = zip(*map(_read, document), strict=True)
    except pypdfium2.PdfiumError as error:
        if error.err_code == FPDF_ERR_PASSWORD:
            raise Unreadable("It is encrypted. Save a copy with no password.") from None
        raise Unreadable("It is not a PDF, or it is damaged.") from None
    bodies = list(_without_furniture(pages))
    if not any(bodies):
        raise Unreadable("It holds no text. If it is a scan, run it through OCR first.")
    if scanned := [str(at + 1) for at, body in enumerate(bodies) if pictured[at] and not body]:
        listed = ", ".join(scanned[:10]) + "…" * (len(scanned) > 10)
        warn(f"These pages hold only pictures, which were not read: {listed}.")
    compounds = {pair for body in bodies for line in body for pair in _COMPOUND.findall(line.text.lower())}

    def mended(broken: re.Match[str]) -> str:
        """A word keeps its hyphen if the document spells it so elsewhere."""
        return ("-" if (broken[1].lower(), broken[2].lower()) in compounds else "").join(broken.groups())

    for number, body in enumerate(bodies, 1):
        for text in _paragraphs(body):
            yield Block(_BROKEN.sub(mended, _WRAP.sub("", text)).replace("\n", " "), page=number)


def _read(page: Any) -> tuple[list[Line], bool]:
    characters, (_, foot, _, head) = page.get_textpage(), page.get_bbox()
    lines, tall = [], max(head - foot, 1)
    for found in re.finditer(r"\S[^\r\n]*", characters.get_text_range()):
        at = pypdfium2.raw.FPDFText_GetCharIndexFromTextIndex(characters, found.start())
        _, bottom, _, top = characters.get_charbox(min(max(at, 0), characters.count_chars() - 1), loose=True)
        lines.append(Line(found[0].strip(), (bottom - foot) / tall, (top - bottom) / tall))
    pictured = next(page.get_objects([FPDF_PAGEOBJ_IMAGE]), None) is not None
    page.close()
    levels = sorted({line.bottom for line in lines})
    gaps = [math.inf, *(above - below for below, above in pairwise(levels)), math.inf]
    room = dict(zip(levels, map(min, pairwise(gaps)), strict=False))
    return [line._replace(is_apart=room[line.bottom] > 2 * line.height) for line in lines], pictured


def _without_furniture(pages: tuple[list[Line], ...]) -> Iterator[list[Line]]:
    edges = [_edge(lines) for lines in pages]
    usual = median([line.height for lines in pages for line in lines] or [0])
    marked = [{line: _marks(line, at, usual) for line in edge} for at, edge in enumerate(edges)]
    seen = Counter(mark for marks in marked for mark in set().union(*marks.values()))
    enough = 2 if len(pages) < 6 else 3
    for lines, edge, marks in zip(pages, edges, marked, strict=True):
        recurring = {line for line in edge if any(seen[mark] >= enough for mark in marks[line])}
        numbers = {line for line in edge[:1] + edge[-1:] if _PAGE_NUMBER.fullmatch(line.text)}
        yield [line for line in lines if line not in recurring and line not in numbers]


def _edge(lines: list[Line]) -> list[Line]:
    upward = sorted(lines, key=lambda line: line.bottom)
    foot = [line for line in upward[:EDGE_LINES] if line.bottom < MARGIN]
    return foot + [line for line in upward[-EDGE_LINES:] if line.bottom > 1 - MARGIN]


def _marks(line: Line, page: int, usual_height: float) -> set[tuple[object, ...]]:
    """What a line has in common with its like on other pages: its text, or a number that counts along."""
    place, text = round(line.bottom * 50), line.text[:300]
    marks: set[tuple[object, ...]] = {(place, text)}
    # Large type is a heading, though "Article 2" may well stand on page 2.
    if line.height <= usual_height * 1.15:
        marks |= {(place, text[: n.start()], text[n.end() :], int(n[0]) - page) for n in re.finditer(r"\d{1,6}", text)}
        # A running head changes with the chapter, but keeps the page's number at one end.
        if line.is_apart:
            marks |= {(place, int(number) - page) for number in re.findall(r"^\d{1,4}(?= )|(?<= )\d{1,4}$", text)}
    return marks


def _paragraphs(lines: list[Line]) -> Iterator[str]:
    """A paragraph ends where the next line is further down than lines usually are."""
    drops = [above.bottom - below.bottom for above, below in pairwise(lines)]
    usual = median([drop for drop in drops if drop > 0] or [0])
    start = 0
    for at, drop in enumerate(drops, 1):
        if drop > min(usual * 1.3, lines[at].height * 2.5):
            yield "\n".join(line.text for line in lines[start:at])
            start = at
    yield "\n".join(line.text for line in lines[start:])
