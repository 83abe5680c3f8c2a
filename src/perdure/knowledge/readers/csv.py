"""CSV and TSV: a passage a row, each value under its column's name and spelt as the file spells it."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import accumulate, islice, zip_longest

from perdure.knowledge.passages import Block, Unreadable
from perdure.knowledge.readers import tables
from perdure.knowledge.readers.text import decode

DELIMITERS = "\t;,|"
SAMPLE_ROWS = 200

_NUMBER = re.compile(r"[-+]?[\d.,]+")
_FENCED = re.compile(r"```\w*\n(.*)\n```\s*", re.DOTALL)


def blocks(data: bytes, warn: Callable[[str], None]) -> Iterator[Block]:
    text = decode(data)
    if fenced := _FENCED.fullmatch(text):
        text = f"\n{fenced[1]}"
    told = re.match(r"sep=(.)\n", text)
    text = text[told.end() :] if told else text
    delimiter = told[1] if told else max(DELIMITERS, key=lambda one: _regularity(text, one))
    rows = list(_rows(text, delimiter))
    if not rows:
        return
    width = Counter(len(row) for _, row in rows).most_common(1)[0][0]
    filled = [sum(map(bool, row)) for _, row in rows[:SAMPLE_ROWS]]
    # Titles and notes above the header fill few of the columns.
    usual = sorted(filled)[len(filled) // 2]
    top = next(at for at, count in enumerate(filled) if count >= min(usual, max(2, usual // 2 + 1)))
    yield Block("\n".join(delimiter.join(filter(None, row)) for _, row in rows[:top]), alone=True)
    header, columns = rows[top][1], max(len(rows[top][1]), 1)
    if width == 1 and columns == 1:
        yield from (Block(delimiter.join(row), alone=True) for _, row in rows)
        return
    for line, row in rows[top:]:
        if any(row[columns:]):
            cause = f"Line {line} has {len(row)} values, and the header on line {rows[top][0]} has {columns}."
            raise Unreadable(f"{cause} Put quotes around a value that holds {delimiter!r}.")
    if numbers := [name for name in header if _NUMBER.fullmatch(name)]:
        warn(f"Line {rows[top][0]} was taken as the header, though it holds the number {numbers[0][:20]}.")
        yield Block(" | ".join(header), alone=True)
    yield from (Block(record, alone=True) for record in tables.records(_named([row for _, row in rows], top)))


def _named(rows: list[list[str]], top: int) -> list[list[str]]:
    """The rows from the header on. A row of groups above it, or of units below it, becomes part of its names."""
    header, body = rows[top], rows[top + 1 :]
    if top and len(set(named := list(filter(None, header)))) < len(named):
        above = rows[top - 1] + [""] * len(header)
        groups: Iterator[str] = accumulate(above, lambda left, cell: cell or left)
        header = [f"{group} {name}" for group, name in zip(groups, header, strict=False)]
    if len(body) > 1 and _are_units(body[0], body[1]):
        units = zip_longest(header, body.pop(0), fillvalue="")
        header = [f"{name} ({unit.strip('()[]')})" if unit else name for name, unit in units]
    return [header, *body]


def _are_units(row: list[str], below: list[str]) -> bool:
    over = [(cell, under) for cell, under in zip_longest(row, below, fillvalue="") if cell]
    return not row[0] and all(_NUMBER.fullmatch(under) and not _NUMBER.match(cell) for cell, under in over)


def _rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not empty, with the line that it starts on."""
    reader, line = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True), 1
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise Unreadable(f"The row on line {line} is not valid CSV: {error}. Check its quotes.") from None


def _regularity(text: str, delimiter: str) -> int:
    """How many rows this delimiter gives the same number of columns. csv.Sniffer gives up on a title above them."""
    widths: Counter[int] = Counter()
    with suppress(Unreadable):
        for _, row in islice(_rows(text, delimiter), SAMPLE_ROWS):
            widths[len(row)] += len(row) > 1
    return max(widths.values(), default=0)
