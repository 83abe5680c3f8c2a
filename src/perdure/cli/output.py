"""Results go to stdout and progress to stderr. Neither lets a value steer the terminal."""

import json
import os
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any, TextIO

# Control characters, the marks that reorder a line, and halves of surrogate pairs.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_reserved: list[TextIO] = []


def clean(text: str) -> str:
    """The text, with anything that a terminal would obey written as an escape."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str, most: int = 200) -> str:
    line = clean(" ".join(text[: most * 4].split()))
    return line if len(line) <= most and len(text) <= most * 4 else f"{line[: most - 1]}…"


def results() -> TextIO:
    return _reserved[0] if _reserved else sys.stdout


def reserve_stdout() -> None:
    """From now on, whatever a tool or a library prints goes to stderr."""
    _reserved.append(os.fdopen(os.dup(1), "w", encoding=sys.stdout.encoding, errors=sys.stdout.errors))
    os.dup2(2, 1)


def say(text: str) -> None:
    print(clean(text), file=results(), flush=True)


def note(text: str) -> None:
    # One write, since two services can report at once.
    sys.stderr.write(f"{clean(text)}\n")


def print_json(value: Any) -> None:
    """Plain data, pydantic models, or plain data that holds them."""
    say(json.dumps(value, indent=2, default=lambda model: model.model_dump(mode="json")))


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned columns, one line a row. Only the last column is ever cut, and only to fit a terminal."""
    from rich.cells import cell_len, set_cell_size

    lines = [[heading.upper() for heading in headings], *([one_line(str(cell), 1000) for cell in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    screen = os.get_terminal_size(results().fileno()).columns if results().isatty() else 0
    room = max(screen - sum(widths[:-1]) - 2 * len(widths[:-1]), 12) if screen else widths[-1]
    for *cells, last in lines:
        fitted = last if cell_len(last) <= room else f"{set_cell_size(last, room - 1)}…"
        say("  ".join([*map(set_cell_size, cells, widths[:-1], strict=True), fitted]).rstrip())
