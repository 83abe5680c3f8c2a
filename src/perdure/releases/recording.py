"""A recording: all that is needed to run a run again with no outside call."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from perdure.core import resolve
from perdure.core.flow import Program
from perdure.core.machine import Summary
from perdure.core.run import Event
from perdure.core.state import Origin
from perdure.errors import PerdureError
from perdure.store import recordings, runs
from perdure.store.blobs import Blobs
from perdure.store.database import Database
from perdure.store.recordings import Result

History = dict[str, Any]
"""One execution's Temporal history, as JSON."""


class MemoryBlobs:
    """Stored values in memory. What it lacks is read from `behind`, which is never written to."""

    def __init__(self, held: dict[str, bytes] | None = None, behind: resolve.Blobs | None = None) -> None:
        self.held = held or {}
        self._behind = behind

    async def get(self, key: str) -> bytes:
        if key in self.held:
            return self.held[key]
        if self._behind is None:
            raise PerdureError("missing_value", f"The stored value {key} is not in the recording.")
        return await self._behind.get(key)

    async def put(self, key: str, encoded: bytes) -> None:
        self.held[key] = encoded


@dataclass
class Recording:
    """`events` is the log of every try. `origin` and `summary` are those of the latest, which is the one replayed."""

    program: Program
    origin: Origin
    summary: Summary
    events: list[Event]
    results: dict[str, Result]
    memories: dict[str, Any]
    blobs: MemoryBlobs
    histories: list[History] = field(default_factory=list)

    @property
    def id(self) -> str:
        return self.origin.id

    @cached_property
    def latest_try(self) -> list[Event]:
        return [event for event in self.events if event["seq"] > self.origin.first_seq]

    @property
    def is_whole(self) -> bool:
        """Whether the flow came to its own end. If not, the run is still open, or Temporal ended it from outside."""
        error = self.summary.error
        cut_off = error is not None and error.node is None and error.code != "budget"
        return self.summary.status not in runs.OPEN and not cut_off


async def load(database: Database, rows: Sequence[runs.RunRow]) -> list[Recording]:
    """Recordings with no Temporal histories. Large values stay in the database until a replay reads them."""
    lineages = list({row.origin.lineage for row in rows})
    events = await recordings.events(database, rows)
    results = await recordings.results(database, lineages)
    memories = await recordings.memories(database, [row.origin.lineage for row in rows if row.origin.recalls])
    programs = {version: await runs.program(database, version) for version in {row.version for row in rows}}
    return [
        Recording(
            *(programs[row.version], row.origin, row.summary, events[row.id]),
            *(results[row.origin.lineage], memories[row.origin.lineage]),
            MemoryBlobs(behind=Blobs(database, row.origin.lineage)),
        )
        for row in rows
    ]
