"""Shows a run, or one of its steps, from its log."""

from collections.abc import AsyncIterator

from perdure.cli.board import Board
from perdure.cli.following import program_of
from perdure.cli.output import print_json, say
from perdure.cli.report import advise_unserved, show_heading, show_outcome
from perdure.cli.screen import Screen
from perdure.cli.words import counted, in_full, span, spent, when
from perdure.errors import PerdureError, suggest
from perdure.starter import watching
from perdure.starter.client import Client
from perdure.starter.views import Run

MOST_OPEN = 50
_STATES = {
    "step_started": "running",
    "step_finished": "finished",
    "step_failed": "failed",
    "step_stopped": "stopped",
    "step_skipped": "skipped",
}


async def _log(client: Client, run: Run) -> AsyncIterator[watching.Update]:
    """A page at a time, since a long run's results may not fit in memory together."""
    async for update in watching.updates(client.connection, await client.connection.row(run.id), None):
        yield update


async def show_run(client: Client, run: Run) -> None:
    screen, board = Screen.for_results(), Board(await program_of(client, run))
    show_heading(screen, run)
    about = {"session": run.session, "user": run.user, "forked from": run.forked_from}
    screen.line((" · ".join([f"started {when(run.started_at)}", *(f"{k} {v}" for k, v in about.items() if v)]), "dim"))
    screen.lines(
        [line async for update in _log(client, run) if update.kind != "warning" if (line := board.take(update))]
    )
    if not run.is_over:
        screen.lines(line for line, _ in board.under_way(MOST_OPEN, spinning=False))
    for node, why in run.skipped.items():
        screen.line((f"  - {node}: skipped, as {why}", "dim"))
    screen.line()
    show_outcome(screen, run, warnings=True)
    if not await client.workers():
        advise_unserved(Screen.for_progress(), client, run)


async def show_step(client: Client, run: Run, step: str, *, as_json: bool) -> None:
    own, known = [], []
    async for update in _log(client, run):
        if update.step == step:
            own.append(update)
        elif update.kind == "step_started":
            known.append(update.step or "")
    if not own:
        raise PerdureError("unknown_step", f"Run '{run.id}' has no step '{step}'. {suggest(step, known)}".strip())
    end = next((update for update in reversed(own) if update.kind in _STATES), own[-1])
    calls = [update for update in own if update.kind == "call"]
    state = _STATES.get(end.kind, "running")
    if as_json:
        facts = {name: end.facts.get(name) for name in ("type", "result", "exits", "error", "why")}
        print_json({"step": step, "status": state, **facts, "usage": end.usage, "calls": calls, "events": own})
        return
    screen = Screen.for_results()
    took = [span((end.at - own[0].at).total_seconds())] if end.at and own[0].at and end is not own[0] else []
    details = [end.facts.get("type"), state, *took, *_details(end), *end.facts.get("exits", [])]
    screen.line((step, "bold"), ("".join(f" · {detail}" for detail in details if detail), "dim"))
    for call in calls:
        screen.line()
        screen.line((f"Call {call.call}", "bold"), (" · ".join(["", call.facts["type"], *_details(call)]), "dim"))
        say(in_full(call.facts["error"]["message"] if "error" in call.facts else call.facts.get("value")))
    for name in ("result", "error", "why"):
        if name in end.facts:
            screen.line()
            screen.line((name.capitalize(), "bold"))
            say(in_full(end.facts[name]["message"] if name == "error" else end.facts[name]))
    if inside := [other for other in known if other.startswith((f"{step}.", f"{step}:"))]:
        screen.line()
        screen.line((f"It holds {counted(len(inside), 'step')}, such as {', '.join(inside[:3])}.", "dim"))


def _details(update: watching.Update) -> list[str]:
    attempts = update.facts.get("attempts", 1)
    reused = ["reused"] * bool(update.facts.get("reused"))
    return [counted(attempts, "attempt")] * (attempts > 1) + spent(update.usage) + reused
