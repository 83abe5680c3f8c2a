"""Puts the run and the node on log records: Perdure's own, and whatever a tool or a library logs during a call."""

import logging
from contextvars import ContextVar

from perdure.core.run import Event
from perdure.telemetry.samples import node_of

RUNS = logging.getLogger("perdure.runs")
place: ContextVar[tuple[str, str | None] | None] = ContextVar("perdure_place", default=None)
"""The run and the step that is being worked on."""

_LEVELS = {
    "run_started": logging.INFO,
    "run_ended": logging.INFO,
    "step_failed": logging.INFO,
    "request_opened": logging.INFO,
    "warning": logging.INFO,
    "step_finished": logging.DEBUG,
}


class RunFilter(logging.Filter):
    """Add it to a handler, and its records have `run`, `step` and `node`. They are None outside a run."""

    def filter(self, record: logging.LogRecord) -> bool:
        run, step = place.get() or (None, None)
        vars(record).update(run=run, step=step, node=step and node_of(step))
        return True


def log_events(run: str, events: list[Event]) -> None:
    """Only kinds and codes: a message or a value can quote what a user said."""
    for event in events if RUNS.isEnabledFor(logging.INFO) else ():
        if (level := _LEVELS.get(event["kind"])) and RUNS.isEnabledFor(level):
            facts = [event.get("status"), event.get("code"), event.get("error", {}).get("code")]
            token = place.set((run, event.get("step")))
            RUNS.log(level, "%s", ": ".join(filter(None, [event["kind"].replace("_", " "), *facts])))
            place.reset(token)
