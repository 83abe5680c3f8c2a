"""Shows a run as it happens."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import nullcontext

from rich.console import Group
from rich.live import Live
from rich.text import Text

from perdure.cli.board import Board
from perdure.cli.screen import Screen, styled
from perdure.starter.watching import Update

FRAME_SECONDS = 0.1
TEXT_LINES = 6


async def show_live(screen: Screen, board: Board, updates: AsyncIterator[Update]) -> None:
    """Lines that are final scroll away. Below them a terminal shows the steps under way, redrawn in place."""
    final: list[Text] = []
    live = Live(console=screen.console, auto_refresh=False, transient=True) if screen.is_terminal else None

    def draw() -> None:
        if live:
            live.update(_under_way(screen, board), refresh=True)
        screen.lines(final)
        final.clear()

    async def read() -> None:
        async for update in updates:
            if line := board.take(update):
                final.append(line)

    with live or nullcontext():
        reading = asyncio.create_task(read())
        try:
            # Drawing by the clock keeps its cost the same however fast steps end.
            while not (await asyncio.wait([reading], timeout=FRAME_SECONDS))[0]:
                draw()
            reading.result()
        finally:
            reading.cancel()
            draw()


def _under_way(screen: Screen, board: Board) -> Group:
    console = screen.console
    rows = list(board.under_way(max(console.height // 2, 1)))
    speaking = sum(bool(text) for _, text in rows)
    each = min(TEXT_LINES, (console.height - len(rows) - 2) // max(speaking, 1))
    lines = []
    for line, text in rows:
        lines.append(line)
        if text and each > 0:
            wrapped = styled(text.strip()).wrap(console, max(min(console.width, 100) - 6, 1), overflow="fold")
            lines += [styled(("    │ ", "dim")) + part for part in list(wrapped)[-each:]]
    return Group(*lines)
