"""A table's rows as records, so that a row keeps its column names whichever passage it lands in."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

NAME_CHARS = 100


def records(rows: Sequence[Sequence[str]], *, headed: bool = True) -> Iterator[str]:
    tidy = [[" ".join(cell.split()) for cell in row] for row in rows]
    # A table of one row or one column, or with prose in its first row, is there for layout.
    if not headed or len(tidy) < 2 or len(tidy[0]) < 2 or max(map(len, tidy[0])) > NAME_CHARS:
        yield from (" | ".join(filter(None, row)) for row in tidy)
        return
    for row in tidy[1:]:
        cells = zip_longest(tidy[0][: len(row)], row, fillvalue="")
        yield "; ".join(f"{name}: {cell}" if name else cell for name, cell in cells if cell)
