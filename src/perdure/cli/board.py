"""Turns a run's updates into lines: one for each step that ends, and a view of those under way."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import islice

from rich.cells import cell_len
from rich.text import Text

from perdure.cli.output import one_line
from perdure.cli.screen import styled
from perdure.cli.words import brief, counted, relative, since, span, spent
from perdure.core.flow import Program
from perdure.starter.views import Usage
from perdure.starter.watching import Update

FOLDING = ("map", "loop", "agent")
"""The steps inside these are counted, not listed."""
NOTICES = 5
"""For each folding step. More are only counted."""
TAIL_CHARS = 2000
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_MARKS = {"step_finished": ("✓", "green"), "step_failed": ("✗", "red"), "step_stopped": ("■", "dim")}


@dataclass
class Row:
    """A step that is under way, with all that it folds."""

    step: str
    type: str
    began: datetime
    waits: str = ""
    until: datetime | None = None
    text: str = ""
    speaker: str | None = None
    steps: int = 0
    failed: int = 0
    notices: int = 0
    usage: Usage = field(default_factory=Usage)

    def add(self, usage: Usage | None) -> None:
        if usage is not None:
            self.usage.input_tokens += usage.input_tokens
            self.usage.output_tokens += usage.output_tokens
            self.usage.cost = (self.usage.cost or 0) + (usage.cost or 0)

    def counts(self) -> list[str]:
        return [counted(self.steps, "step")] * bool(self.steps) + [f"{self.failed:,} failed"] * bool(self.failed)


class Board:
    """It holds only the steps under way, so its size does not grow with the run."""

    def __init__(self, program: Program) -> None:
        self.rows: dict[str, Row] = {}
        self.seq: int | None = None
        nodes = program.flow.nodes
        self._name_width = min(max(map(cell_len, nodes), default=0), 24)
        self._type_width = max((len(node.type) for node in nodes.values()), default=0)

    def take(self, update: Update) -> Text | None:
        """The line to print for this update, if it has one."""
        self.seq = update.seq or self.seq
        step, facts = update.step or "", update.facts
        holder = self._holder(step)
        row = holder or self.rows.get(step)
        if update.kind == "step_started" and holder is None:
            self.rows[step] = Row(step, facts["type"], update.at or datetime.now(UTC))
        elif update.kind in _MARKS and row is not None:
            row.add(update.usage)
            if holder is None:
                return self._ended(self.rows.pop(step), update)
            row.steps += update.kind == "step_finished"
            row.failed += update.kind == "step_failed"
            if row.speaker == step:
                row.text, row.speaker = "", None
        elif update.kind == "text" and row is not None and row.speaker in (None, step):
            row.text, row.speaker = row.text[: update.offset] + (update.text or ""), step
        elif notice := self._notice(update, None if holder else row):
            if update.kind == "retry" and row is not None and row.speaker == step:
                row.text = ""
            if holder is not None:
                holder.notices += 1
                if holder.notices > NOTICES:
                    more = f"{holder.step} has more notices, which are left out."
                    return _aside("…", "dim", more) if holder.notices == NOTICES + 1 else None
            return notice
        return None

    def under_way(self, most: int, *, spinning: bool = True) -> Iterator[tuple[Text, str]]:
        """Each open step's line, and the text that it is streaming."""
        for row in islice(self.rows.values(), most):
            seconds = since(row.began)
            busy = _SPINNER[int(seconds * 10) % len(_SPINNER)] if spinning else "…"
            mark = ("…", "yellow") if row.waits else (busy, "cyan")
            waits = f"{row.waits} {relative(row.until)}" if row.until else row.waits
            tail = row.text[-TAIL_CHARS:]
            yield self._line(mark, row, seconds, row.counts() + spent(row.usage), (waits, "yellow")), tail
        if len(self.rows) > most:
            yield _aside("…", "dim", f"and {len(self.rows) - most:,} more"), ""

    def _holder(self, step: str) -> Row | None:
        outer = (self.rows.get(step[: found.start()]) for found in re.finditer("[.:]", step))
        return next((row for row in outer if row is not None and row.type in FOLDING), None)

    def _ended(self, row: Row, update: Update) -> Text:
        facts = update.facts
        details = row.counts() + spent(row.usage) + [word for word in ("reused", "substituted") if facts.get(word)]
        if facts.get("attempts", 1) > 1:
            details.insert(0, counted(facts["attempts"], "attempt"))
        if update.kind == "step_failed":
            outcome = (one_line(facts["error"]["message"]), "yellow" if facts.get("handled") else "red")
        elif exits := facts.get("exits"):
            outcome = (f"→ {', '.join(exits)}", "cyan")
        else:
            outcome = ("stopped" if update.kind == "step_stopped" else brief(facts.get("result")), "")
        seconds = ((update.at or row.began) - row.began).total_seconds()
        return self._line(_MARKS[update.kind], row, seconds, details, outcome)

    def _line(self, mark: tuple[str, str], row: Row, seconds: float, details: list[str], end: tuple[str, str]) -> Text:
        name = row.step + " " * (self._name_width - cell_len(row.step))
        about = "  ".join([f"{row.type:{self._type_width}}", f"{span(seconds):>6}", *details])
        line = styled("  ", mark, " ", (name, "bold"), "  ", (about, "dim"), "  ", end)
        line.no_wrap, line.overflow = True, "ellipsis"
        return line

    def _notice(self, update: Update, own: Row | None) -> Text | None:
        """`own` is the update's row, unless its step is folded."""
        step, facts = update.step, update.facts
        match update.kind:
            case "retry":
                again = f"attempt {update.attempt} failed; again in {span(facts['delay'])}"
                return _aside("↻", "yellow", f"{step}: {again}. {update.text}")
            case "warning":
                return _aside("!", "yellow", f"{step + ': ' if step else ''}{facts['message']}")
            case "request_opened":
                _wait(own, "waits for a person")
                return _aside("?", "yellow", f"{facts['request']}: {facts['state']['title']}")
            case "request_closed":
                _wait(own, "")
            case "request_carried":
                return _aside("·", "dim", f"{step}: the earlier decision stands")
            case "decision":
                said = f"{facts.get('request', 'a request')}: {facts.get('decision', 'a decision')}"
                said += f" by {facts.get('by', 'nobody')}" + (f" ({facts['comment']})" if facts.get("comment") else "")
                return _aside("·", "dim", f"{said} was refused. {facts['reason']}" if "refused" in facts else said)
            case "sleeping":
                until = datetime.fromtimestamp(facts["until"], UTC)
                _wait(own, "wakes", until)
                if since(until) < -10:
                    return _aside("·", "dim", f"{step}: sleeps, and wakes {relative(until)}")
            case "listening":
                _wait(own, f"waits for the event {one_line(facts['event'])}")
            case "step_undone":
                return _aside("↶", "yellow", f"{step}: undone")
            case "paused" | "resumed":
                return _aside("·", "dim", update.kind + (f" by {facts['by']}" if facts.get("by") else ""))
        return None


def _wait(row: Row | None, waits: str, until: datetime | None = None) -> None:
    if row is not None:
        row.waits, row.until = waits, until


def _aside(mark: str, style: str, text: str) -> Text:
    return styled("  ", (f"{mark} {one_line(text, 300)}", style))
