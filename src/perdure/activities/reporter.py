"""Writes events and progress to Postgres. What is only for watchers is gathered briefly, and never waited for."""

import asyncio
import logging
import time
from collections.abc import Callable
from typing import Any

from perdure.errors import PerdureError
from perdure.store import log, progress
from perdure.store.database import Database
from perdure.telemetry.tracing import Tracing
from perdure.wire import Batch

logger = logging.getLogger("perdure")

NOTE_SECONDS = 0.05
PREVIEW_SECONDS = 2.0
"""At most. A run's events wait longer the more runs have some, and a run that ends meanwhile is written once."""

Fetch = Callable[[], Batch | None]


class Reporter:
    def __init__(self, database: Database, tracing: Tracing) -> None:
        self._database = database
        self._tracing = tracing
        self._previews: dict[str, Fetch] = {}
        self._notes: list[tuple[str, dict[str, Any]]] = []
        self._since: dict[str, float] = {}
        self._pending = asyncio.Event()

    async def save(self, batch: Batch, *, durable: bool = True) -> None:
        if durable:
            self._take(batch.run)
            if any(run == batch.run for run, _ in self._notes):
                await self._write_notes()
        # Spans come from events as they first enter the log, so a replay makes none.
        self._tracing.steps(batch, await log.append(self._database, batch, durable=durable))

    def note(self, run: str, note: dict[str, Any]) -> None:
        self._notes.append((run, note))
        self._pending.set()

    def drop_unsent(self, note: dict[str, Any]) -> None:
        self._notes = [entry for entry in self._notes if entry[1] is not note]

    def is_unsent(self, note: dict[str, Any]) -> bool:
        return "sent" not in note

    async def run(self) -> None:
        while True:
            await self._pending.wait()
            await asyncio.sleep(NOTE_SECONDS)
            self._pending.clear()
            try:
                # Previews go first, so that a step has begun before its text comes.
                for run in self._due():
                    if (fetch := self._take(run)) and (batch := fetch()):
                        await self.save(batch, durable=False)
                await self._write_notes()
            except PerdureError as error:
                logger.debug("Progress was not reported: %s", error)
                self._previews.clear()
                self._since.clear()
            if self._previews:
                self._pending.set()

    def _due(self) -> list[str]:
        streaming = {run for run, _ in self._notes}
        old = time.monotonic() - min(NOTE_SECONDS * (len(self._previews) - 1), PREVIEW_SECONDS)
        return [run for run, since in self._since.items() if since <= old or run in streaming]

    def preview(self, run: str, fetch: Fetch) -> None:
        self._previews[run] = fetch
        self._since.setdefault(run, time.monotonic())
        self._pending.set()

    def _take(self, run: str) -> Fetch | None:
        self._since.pop(run, None)
        return self._previews.pop(run, None)

    async def _write_notes(self) -> None:
        notes, self._notes = self._notes, []
        if notes:
            written = [(run, dict(note)) for run, note in notes]
            for _, note in notes:
                note["sent"] = True
            await progress.add(self._database, written)
