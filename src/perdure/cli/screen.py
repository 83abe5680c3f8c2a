"""A stream that is styled and fitted on a terminal, and plain anywhere else."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Self, TextIO

from rich.console import Console, Group
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from perdure.cli.output import clean, results

Facts = Sequence[tuple[str, str]]


def styled(*parts: str | tuple[str, str]) -> Text:
    """Each part is text, or text and its style. No part is read as markup."""
    return Text.assemble(*(clean(part) if isinstance(part, str) else (clean(part[0]), part[1]) for part in parts))


class Screen:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self.console = Console(file=stream, markup=False, highlight=False, emoji=False)
        self.is_terminal = stream.isatty() and not self.console.is_dumb_terminal

    @classmethod
    def for_results(cls) -> Self:
        return cls(results())

    @classmethod
    def for_progress(cls) -> Self:
        return cls(sys.stderr)

    def line(self, *parts: str | tuple[str, str]) -> None:
        """Never broken, so that a command in it can be copied."""
        self.lines([styled(*parts)])

    def prose(self, text: str, style: str = "") -> None:
        if self.is_terminal:
            self.console.print(styled((text, style)), width=min(self.console.width, 100))
        else:
            self.line(text)

    def lines(self, lines: Iterable[Text]) -> None:
        """A line that is marked `no_wrap` is cut to the terminal's width."""
        if not (lines := list(lines)):
            return
        if not self.is_terminal:
            print("\n".join(line.plain.rstrip() for line in lines), file=self._stream, flush=True)
            return
        for line in lines:
            if line.no_wrap:
                line.truncate(self.console.width, overflow="ellipsis")
        self.console.print(Text("\n").join(lines), soft_wrap=True)

    def facts(self, facts: Facts, indent: str = "  ", styles: Mapping[str, str] | None = None) -> None:
        """`styles` colours a label by its first character."""
        if self.is_terminal:
            self.console.print(_grid(facts, indent, styles))
            return
        width = max((len(label) for label, _ in facts), default=0)
        for label, text in facts:
            self.line(f"{indent}{label:{width}}  " + clean(text).replace("\n", f"\n{indent}{'':{width}}  "))

    def card(self, heading: str, title: str, facts: Facts) -> None:
        if not self.is_terminal:
            self.line(f"{heading}: " + title.replace("\n", "\n  "))
            self.facts(facts)
            return
        body = Group(styled((title, "bold")))
        body.renderables.extend([Text(), _grid(facts)] if facts else [])
        width = min(self.console.width, 100)
        self.console.print(Panel(body, title=styled(heading), title_align="left", border_style="yellow", width=width))


def _grid(facts: Facts, indent: str = "", styles: Mapping[str, str] | None = None) -> Table:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    for label, text in facts:
        grid.add_row(styled((indent + label, (styles or {}).get(label[:1], "dim"))), styled(text))
    return grid
