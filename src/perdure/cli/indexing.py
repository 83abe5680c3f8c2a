"""Follows the run that indexes files: hosts a worker, draws a progress bar, and says what became of each file."""

from contextlib import AsyncExitStack

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from perdure.cli.output import note, one_line, say
from perdure.cli.screen import Screen
from perdure.cli.words import command, counted
from perdure.starter.client import Client
from perdure.starter.knowledge import FILE_STEP, Added

LISTED = 10
"""Of the files that were skipped or removed. Every one that failed is named."""


async def follow_indexing(client: Client, report: Added) -> Added:
    if report.run is None:
        return report
    screen = Screen.for_progress()
    screen.line((f"Indexing {counted(len(report.pending), 'file')} in run {report.run}", "dim"))
    async with AsyncExitStack() as stack:
        if client.connection.stack is not None:
            from perdure.worker.worker import Worker

            await stack.enter_async_context(Worker(client))
        elif not await client.workers():
            screen.prose(
                f"No worker serves '{client.task_queue}'. The run moves once `perdure worker` is up.", "yellow"
            )
        try:
            await _show_progress(screen, client, report.run, len(report.pending))
        except BaseException:
            note(f"\nThe run is alive, and any worker goes on with it. To come back: {command('wait', report.run)}")
            raise
    return await client.knowledge.finish_adding(report)


async def _show_progress(screen: Screen, client: Client, run: str, total: int) -> None:
    columns = BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=screen.console, transient=True, disable=not screen.is_terminal) as progress:
        bar = progress.add_task("", total=total)
        async for update in client.watch(run, to_end=True):
            if update.kind == "retry":
                screen.line((f"Trying again. {update.text}", "yellow"))
            elif update.kind == "step_finished" and (update.step or "").endswith(f".{FILE_STEP}"):
                progress.update(bar, advance=1, description=one_line(update.facts["result"]["source"], 40))


def show_added(report: Added) -> None:
    removed = dict.fromkeys(report.removed, "It is gone from its folder.")
    for word, reasons, most in (
        ("Skipped", report.skipped, LISTED),
        ("Removed", removed, LISTED),
        ("Warning for", report.warnings, len(report.warnings)),
        ("Failed", report.failed, len(report.failed)),
    ):
        for source, reason in list(reasons.items())[:most]:
            note(f"{word} {one_line(source, 500)}: {reason}")
        if len(reasons) > most:
            note(f"{word} {len(reasons) - most:,} more; --json lists them.")
    fates = ("added", "updated", "unchanged", "removed", "skipped", "failed")
    counts = [f"{len(getattr(report, fate)):,} {fate}" for fate in fates if getattr(report, fate)]
    say(f"{report.knowledge}: {', '.join(counts)}.")
