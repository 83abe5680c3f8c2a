"""Follows a run: hosts a worker, shows the steps, asks the person at the terminal, and reports."""

import asyncio
import signal
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager, suppress

from perdure.cli.app import INTERRUPTED
from perdure.cli.asking import Later, ask, can_ask
from perdure.cli.board import Board
from perdure.cli.live import show_live
from perdure.cli.output import print_json
from perdure.cli.report import advise_unserved, show_heading, show_outcome
from perdure.cli.screen import Screen
from perdure.cli.small_model import prepare_model
from perdure.cli.words import command
from perdure.core.flow import Program
from perdure.starter.client import Client
from perdure.starter.views import Run
from perdure.store import runs

_DETACHING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


async def program_of(client: Client, run: Run) -> Program:
    return await runs.program(client.connection.database, run.version)


async def follow(
    client: Client,
    run_id: str,
    *,
    as_json: bool,
    timeout: float | None = None,
    by: str | None = None,
    no_ask: bool = False,
    cancelling: bool = False,
) -> int:
    """Show the run live, hosting a worker on the embedded stack; print how it stands, and give the exit status."""
    screen, run = Screen.for_progress(), await client.get(run_id)
    program = await program_of(client, run)
    hosts = client.connection.stack is not None and not run.is_over
    if hosts and run.status == "running" and not run.usage.calls and not cancelling:
        prepare_model(program, client.config)
    show_heading(screen, run)
    if not hosts and not run.is_over and not await client.workers():
        screen.prose(f"No worker serves '{client.task_queue}'. The run moves once `perdure worker` is up.", "yellow")

    asked: set[tuple[str, int]] = set()
    asks = can_ask() and not (as_json or no_ask)
    async with AsyncExitStack() as stack:
        detach = stack.enter_context(_detaching())
        if hosts:
            from perdure.worker.worker import Worker

            await stack.enter_async_context(Worker(client))
        attending = asyncio.create_task(_attend(screen, client, run_id, Board(program), asked if asks else None, by))
        detached = asyncio.create_task(detach.wait())
        await asyncio.wait([attending, detached], timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
        cut_short = attending.cancel()
        detached.cancel()
        with suppress(asyncio.CancelledError):
            await attending
        if cut_short and hosts:
            if screen.is_terminal:
                # Leaves the line on which the terminal has echoed ^C.
                screen.line()
            screen.line(("Letting writes finish. Ctrl-C now quits at once.", "dim"))
        others = await client.workers() - hosts

    run = await client.get(run_id)
    screen.line()
    if as_json:
        print_json(run)
    else:
        unseen = any((request.id, request.revision) not in asked for request in run.waiting)
        show_outcome(Screen.for_results(), run, cards=unseen)
    if cut_short and not run.is_over:
        cause = "Detached" if detach.is_set() else "The time is up"
        screen.line(f"{cause}, and the run is alive. To come back: ", (command("wait", run.id), "cyan"))
    if others <= 0 and (run.due_at or not cut_short):
        advise_unserved(screen, client, run)
    if detach.is_set() and not run.is_over:
        return INTERRUPTED
    if run.is_over:
        return int(run.status != ("cancelled" if cancelling else "completed"))
    return int(cut_short and run.status == "running")


async def _attend(
    screen: Screen,
    client: Client,
    run_id: str,
    board: Board,
    asked: set[tuple[str, int]] | None,
    by: str | None,
) -> None:
    """`asked` gathers the requests that were put to the person, and is None if there is nobody to ask."""
    while True:
        await show_live(screen, board, client.watch(run_id, after=board.seq))
        run = await client.get(run_id)
        if run.status == "running":  # A decision or a timer came just now.
            continue
        if asked is None or not (fresh := [one for one in run.waiting if (one.id, one.revision) not in asked]):
            return
        request = fresh[0]
        asked.add((request.id, request.revision))
        try:
            if await ask(screen, client, request, by):
                # The person's own edit makes a new revision, which they have voted for.
                now = [one for one in (await client.get(run_id)).waiting if one.id == request.id]
                asked.update((one.id, one.revision) for one in now)
        except Later:
            return


@contextmanager
def _detaching() -> Iterator[asyncio.Event]:
    """The first signal sets the event, and a second ends the process."""
    loop, detach = asyncio.get_running_loop(), asyncio.Event()
    # What `nohup` ignores stays ignored.
    numbers = [n for n in _DETACHING if n != signal.SIGHUP or signal.getsignal(n) != signal.SIG_IGN]

    def restore() -> None:
        for number in numbers:
            loop.remove_signal_handler(number)

    def begin() -> None:
        detach.set()
        restore()
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    for number in numbers:
        loop.add_signal_handler(number, begin)
    try:
        yield detach
    finally:
        restore()
