"""Shortcuts from a workflow to the worker process that runs it. They only hasten what happens anyway."""

from collections.abc import Callable
from dataclasses import dataclass

from temporalio import workflow

from perdure.wire import Batch


@dataclass(frozen=True)
class Host:
    preview: Callable[[str, Callable[[], Batch | None]], object]
    """Takes a run, and what to call between activations for its events that the history has not confirmed yet."""
    stop: Callable[[str, int], object]
    """Stops a call, by execution and number, if it runs here."""


HOSTS: dict[str, list[Host]] = {}
"""By task queue."""


def live_host() -> Host | None:
    """None in a replay, which must touch nothing."""
    hosts = HOSTS.get(workflow.info().task_queue)
    return hosts[-1] if hosts and not workflow.unsafe.is_replaying() else None
