"""The journal of calls: who has claimed a call, and what came of it."""

import os
import random
from dataclasses import dataclass, field
from typing import Any, Literal

from perdure.core.effects import Outcome
from perdure.store.blobs import storing
from perdure.store.database import Database

# Its own, so that no tool can seed it. Asking the system for each token would let another thread in.
_TOKENS = random.Random()
os.register_at_fork(after_in_child=_TOKENS.seed)

_FACTS = "state, slot IS NOT NULL AS write, token, run, attempt, generation, starts, failures, lost, unsure"
_COLUMNS = f"{_FACTS}, outcome"

# The same step with another request. Or the same request from another step of another try, as when a repair has moved
# an item or a fork has renamed a node, unless this try has already reused that write in its old place.
_OTHER_WRITE = """
key <> $2 AND (state IN ('started', 'done') OR (unsure AND state = 'failed')) AND (slot = $3 OR (
    deed = $4 AND ((attempt, run) < ($6, $5) OR (attempt, run) > ($6, $5))
    AND reused_by IS DISTINCT FROM $6::integer || '/' || $5::text
))"""

# A read's claim only counts attempts, so it need not wait for the disk. A write's claim must.
_CLAIM_READ = """
WITH claimed AS (
    INSERT INTO perdure.journal (lineage, key, state, run, attempt, call, token)
    SELECT $1, $2, 'started', $3, $4, $5, $6 FROM set_config('synchronous_commit', 'off', true)
    ON CONFLICT DO NOTHING RETURNING true
)
SELECT EXISTS (SELECT FROM claimed)
"""

_CLAIM_WRITE = f"""
INSERT INTO perdure.journal (lineage, key, slot, deed, state, run, attempt, call, token, generation)
SELECT $1, $2, $3, $4, 'started', $5, $6, $7, $8, $9
WHERE $10 OR NOT EXISTS (SELECT FROM perdure.journal WHERE {_OTHER_WRITE})
ON CONFLICT DO NOTHING RETURNING true
"""

_RECLAIM = """
UPDATE perdure.journal SET state = 'started', token = $4, slot = $5, run = $6, attempt = $7, generation = $8,
    starts = $9, failures = $10, lost = $11, unsure = $12, outcome = $13
WHERE lineage = $1 AND key = $2 AND token = $3 AND state = $14 RETURNING true
"""

# The first result stays, whichever attempt brings it.
_SAVE = f"""saved AS (
    INSERT INTO perdure.journal AS old (lineage, key, call, state, token, run, attempt, outcome)
    VALUES ($1, $2, $3, 'done', $4, $5, $6, $7)
    ON CONFLICT (lineage, key) DO UPDATE SET state = 'done', outcome = excluded.outcome, run = excluded.run,
        attempt = excluded.attempt
    WHERE old.state IN ('started', 'failed') RETURNING {_FACTS}
)
SELECT saved.* FROM (SELECT) AS always LEFT JOIN saved ON true
"""
_UNDO = """undone AS (
    UPDATE perdure.journal SET state = 'undone', unsure = false WHERE lineage = $1 AND key = $8 AND state = 'done'
        AND NOT EXISTS (SELECT FROM perdure.journal WHERE lineage = $1 AND key = $2 AND state = 'done')
)"""

_FAIL = """
UPDATE perdure.journal SET state = 'failed', starts = $4, failures = $5, unsure = $6, outcome = $7
WHERE lineage = $1 AND key = $2 AND token = $3 AND state = 'started' RETURNING true
"""


@dataclass
class Entry:
    """Until the call is over, `outcome` holds only the usage of its failed attempts."""

    state: Literal["started", "failed", "done", "undone"]
    write: bool
    token: int
    run: str
    attempt: int
    generation: int = 0
    starts: int = 1
    failures: int = 0
    lost: int = 0
    unsure: bool = False
    outcome: Outcome = field(default_factory=Outcome)

    @classmethod
    def from_row(cls, row: Any) -> Entry:
        return cls(**{**row, "outcome": Outcome.model_validate_json(row["outcome"] or b"{}")})


class Page:
    """One call's row, as one attempt sees it. `slot` and `deed` are set on a write."""

    def __init__(self, database: Database, lineage: str, key: str, call: str, run: str, attempt: int) -> None:
        self._database = database
        self._place = (lineage, key)
        self.key = key
        self.call = call
        self.run = run
        self.attempt = attempt
        self.token = _TOKENS.getrandbits(63)
        self.slot: str | None = None
        self.deed: str | None = None

    def new_entry(self, generation: int = 0) -> Entry:
        return Entry("started", self.slot is not None, self.token, self.run, self.attempt, generation)

    async def read(self) -> Entry | None:
        query = f"SELECT {_COLUMNS} FROM perdure.journal WHERE lineage = $1 AND key = $2"
        row = await self._database.row(query, *self._place)
        return None if row is None else Entry.from_row(row)

    async def other_write(self) -> Entry | None:
        """A write that was made, or may have been, and that this one could be a repeat of."""
        query = f"SELECT {_COLUMNS} FROM perdure.journal WHERE lineage = $1 AND {_OTHER_WRITE} LIMIT 1"
        row = await self._database.row(query, *self._place, self.slot, self.deed, self.run, self.attempt)
        return None if row is None else Entry.from_row(row)

    async def claim(self, entry: Entry, *, despite_others: bool) -> bool:
        mine = (self.run, self.attempt, self.call, self.token)
        if self.slot is None:
            return bool((await self._database.row_together(_CLAIM_READ, *self._place, *mine))[0])
        rest = (entry.generation, despite_others)
        return bool(await self._database.value(_CLAIM_WRITE, *self._place, self.slot, self.deed, *mine, *rest))

    async def note_reuse(self) -> None:
        query = "UPDATE perdure.journal SET reused_by = $3 WHERE lineage = $1 AND key = $2"
        await self._database.fetch(query, *self._place, f"{self.attempt}/{self.run}")

    async def reclaim(self, seen: Entry, entry: Entry) -> bool:
        """Take the row over, unless it has changed since it was seen."""
        mine = (self.token, self.slot, self.run, self.attempt, entry.generation, entry.starts, entry.failures)
        rest = (entry.lost, entry.unsure, entry.outcome.encode(), seen.state)
        return bool(await self._database.value(_RECLAIM, *self._place, seen.token, *mine, *rest))

    async def doubt(self) -> bool:
        """Note that a person is being asked. False if the outcome has just become known."""
        query = """UPDATE perdure.journal SET unsure = true
            WHERE lineage = $1 AND key = $2 AND state = 'started' RETURNING true"""
        return bool(await self._database.value(query, *self._place))

    async def save(self, outcome: Outcome, undoes: str | None, stored: bytes | None = None) -> Entry:
        """One transaction holds the outcome, what it undoes, and `stored`, the data that its value refers to."""
        query, arguments = _SAVE, [*self._place, self.call, self.token, self.run, self.attempt, outcome.encode()]
        if undoes:
            query, arguments = f"{_UNDO}, {query}", [*arguments, undoes]
        if stored is not None and outcome.value is not None:
            places = f"${len(arguments) + 1}", f"${len(arguments) + 2}"
            query, arguments = f"{storing('$1', *places)}, {query}", [*arguments, outcome.value["ref"], stored]
        # A write's result waits for no company: a crash meanwhile would leave a question for a person.
        # A large one would hold its company up.
        send = self._database.row_together if self.slot is None and stored is None else self._database.row
        row = await send(f"WITH {query}", *arguments)
        assert row is not None
        entry = await self.read() if row["state"] is None else Entry(**row, outcome=outcome)
        assert entry is not None
        return entry

    async def fail(self, entry: Entry) -> None:
        counts = (entry.starts, entry.failures, entry.unsure, entry.outcome.encode())
        await self._database.fetch(_FAIL, *self._place, self.token, *counts)


async def recall(database: Database, lineage: str, key: str) -> bytes | None:
    found: bytes | None = await database.value(
        "SELECT data FROM perdure.memories WHERE lineage = $1 AND key = $2", lineage, key
    )
    return found
