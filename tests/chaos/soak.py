"""The same jobs for a long time on the same processes, with their memory over time."""

import asyncio
import time
from statistics import median

import psutil

from tests.chaos.run import trial

SAMPLES = 40
GROWTH = 1.1
"""From the second quarter to the last. The first is for caches to fill."""


def _megabytes(processes):
    """Shared pages count once between the processes that share them."""
    return sum(process.memory_full_info().pss for process in processes if process.is_running()) / 2**20


async def soak(folder, plan, minutes):
    async with trial(folder, plan) as tried:
        cluster, began, samples = tried.cluster, time.monotonic(), []
        workers = [psutil.Process(process.pid) for _, process in cluster.workers]
        working = asyncio.create_task(tried.work(lambda number: len(samples) < SAMPLES))
        print(f"{'minute':>6} {'runs':>6}  MiB: each worker, Temporal, Postgres")
        while len(samples) < SAMPLES:
            await asyncio.sleep(began + (len(samples) + 1) * minutes * 60 / SAMPLES - time.monotonic())
            samples.append([worker.memory_info().rss / 2**20 for worker in workers])
            sizes = [*samples[-1], *(_megabytes(cluster.service(name)) for name in ("temporal", "postgres"))]
            head = f"{(time.monotonic() - began) / 60:6.1f} {len(tried.ended):6}"
            print(head, *(f"{size:6.0f}" for size in sizes), flush=True)
        await working
        await tried.judge_ledger()
    quarter = SAMPLES // 4
    for (name, _), sizes in zip(cluster.workers, zip(*samples, strict=True), strict=True):
        early, late = median(sizes[quarter : 2 * quarter]), median(sizes[-quarter:])
        print(f"{name}: {early:.0f} MiB in the second quarter, {late:.0f} MiB in the last")
        if late > early * GROWTH:
            tried.findings.append(f"memory: {name} grew from {early:.0f} to {late:.0f} MiB")
    return tried.findings, {"runs": len(tried.ended)}
