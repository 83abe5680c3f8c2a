"""Adds runs that have ended, or come to wait, to the figures: in batches, and each event exactly once."""

from collections import defaultdict
from datetime import UTC
from typing import Any

from perdure.core.plain import decode, encode
from perdure.core.usage import Usage
from perdure.monitoring.counts import Counts
from perdure.starter.connection import Connection
from perdure.store import figures
from perdure.store.figures import Key
from perdure.telemetry.metrics import Metrics
from perdure.telemetry.samples import Sample, sample_of

BATCH = 200


async def count_runs(connection: Connection, metrics: Metrics | None = None) -> bool:
    """Counts one batch, and says whether it was full."""
    added: dict[Key, Counts] = defaultdict(Counts)
    samples: list[tuple[Key, Sample]] = []
    async with connection.database.transaction() as sql:
        if not (rows := await figures.take_uncounted(sql, connection.queue, BATCH)):
            return False
        keys = {row["id"]: (row["flow"], row["started_at"].astimezone(UTC).date(), row["version"], "") for row in rows}
        async for run, kind, data in figures.uncounted_events(sql, rows):
            if sample := sample_of(kind, decode(data)):
                key = keys[run]
                added[(*key[:3], sample.node)].take(sample)
                added[key].call_tool(sample.worked)
                if metrics:
                    samples.append((key, sample))
        await figures.save_tallies(sql, [_tally(connection.queue, row, keys[row["id"]], added) for row in rows])
        for key, earlier in (await figures.sums(sql, connection.queue, added)).items():
            added[key].add(decode(earlier))
        await figures.save_sums(sql, connection.queue, {key: encode(counts.kept()) for key, counts in added.items()})
    if metrics:
        for (flow, _, version, _), sample in samples:
            metrics.step(flow, version, sample)
        for row in rows:
            if row["status"] != "waiting":
                metrics.run(row["flow"], row["version"], row["status"], _seconds(row))
    return len(rows) == BATCH


def _seconds(row: Any) -> float:
    return float((row["updated_at"] - row["started_at"]).total_seconds())


def _tally(queue: str, row: Any, key: Key, added: dict[Key, Counts]) -> tuple[Any, ...]:
    """A run counts once, by its latest try."""
    end = Counts()
    if row["counts"] is not None:
        added[(*key[:2], row["counted_version"], "")].add(decode(row["counts"]), -1)
    # The run's own total also holds what steps spent before they were stopped.
    end.spend(Usage(**decode(row["summary"]).get("carried", {}).get("usage", {})))
    if row["status"] != "waiting":
        end.end(row["status"], _seconds(row))
    added[key].add(end)
    is_fork = decode(row["origin"]).get("forked_from") is not None
    about = (row["id"], queue, row["flow"], row["version"], row["status"], is_fork)
    return *about, row["updated_at"], row["seq"], encode(end.kept())
