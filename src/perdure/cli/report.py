"""How a run stands, and what can be done about it next."""

from perdure.cli.cards import commands_for, show_request
from perdure.cli.output import one_line, say
from perdure.cli.screen import Screen
from perdure.cli.words import command, counted, in_full, span, spent, when
from perdure.starter.client import Client
from perdure.starter.views import Run

MOST_REQUESTS = 5
TERMINAL_CHARS = 20_000
STYLES = {"completed": "green", "failed": "red", "cancelled": "red", "waiting": "yellow", "running": "cyan"}


def status_of(run: Run) -> str:
    return "paused" if run.paused else run.status


def show_heading(screen: Screen, run: Run) -> None:
    tried = f" · try {run.attempt}" if run.attempt > 1 else ""
    screen.line((run.flow, "bold"), (f" · run {run.id} · version {run.version}{tried}", "dim"))


def show_outcome(screen: Screen, run: Run, *, cards: bool = True, warnings: bool = False) -> None:
    took = [span((run.updated_at - run.started_at).total_seconds())] if run.is_over else []
    details = took + [counted(run.usage.calls, "model call")] * bool(run.usage.calls) + spent(run.usage)
    details += [counted(len(run.warnings), "warning")] * bool(run.warnings)
    state = f"Run {run.id} {'' if run.is_over else 'is '}{status_of(run)}"
    screen.line((state, f"bold {STYLES[run.status]}"), ("".join(f" · {detail}" for detail in details), "dim"))
    for trouble in [*(run.warnings if warnings else []), *filter(None, [run.error])]:
        label = ("Error", "red") if trouble is run.error else ("Warning", "yellow")
        screen.line(label, f"{f' in {trouble.node}' if trouble.node else ''} ({trouble.code}): {trouble.message}")
    for name, value in run.outputs.items():
        text = in_full(value, TERMINAL_CHARS if screen.is_terminal else None)
        say(f"{one_line(name)}:" + (f"\n{text}".replace("\n", "\n  ") if "\n" in text else f" {text}"))
    for request in run.waiting[:MOST_REQUESTS]:
        if cards:
            show_request(screen, request)
        for line in commands_for(request):
            screen.line("  ", (line, "cyan"))
    if len(run.waiting) > MOST_REQUESTS:
        screen.line(f"{len(run.waiting) - MOST_REQUESTS:,} more requests are open. `perdure approvals` lists them.")
    for event in run.awaiting[:MOST_REQUESTS]:
        screen.line("It waits for an event: ", (command("send", run.id, event), "cyan"))
    if run.paused:
        screen.line("To go on: ", (command("resume", run.id), "cyan"))
    if run.status == "failed":
        screen.line("To go on from where it stopped: ", (command("retry", run.id), "cyan"))


def advise_unserved(screen: Screen, client: Client, run: Run) -> None:
    """Nothing moves a run while no worker is up."""
    if run.is_over:
        return
    serve = "`perdure up` or `perdure worker`" if client.connection.stack else "`perdure worker`"
    if run.due_at:
        screen.prose(f"No worker is up, and timers need {serve}. The next is due {when(run.due_at)}.", "dim")
    elif run.status == "running":
        follow = f"`{command('wait', run.id)}`, " if client.connection.stack else ""
        screen.line((f"No worker is up. The run goes on with {follow}{serve}.", "dim"))
