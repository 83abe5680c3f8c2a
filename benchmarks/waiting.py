"""Holds many runs at an approval, and measures the worker's memory, the inbox, a cold decision and a cancel.

python -m benchmarks.waiting --runs 10000
"""

import argparse
import asyncio
import statistics
import time
from pathlib import Path

import psutil

from benchmarks.place import fresh_place
from perdure import Client
from perdure.testing import Say, ScriptedModel

WAITING = """
name: waiting
inputs: {order: integer}
nodes:
  review:
    type: approval
    title: "Refund order {{ inputs.order }}?"
    data: {amount: 40}
    approvers: [finance, legal]
    remind: 1d
    timeout: 30d
  pay:
    type: tool
    after: review.approved
    tool: perdure.files.write
    args: {path: "{{ inputs.order }}.txt", text: "Paid {{ review.data.amount }}"}
"""
THINKING = "name: thinking\nnodes: {think: {type: llm, prompt: Take your time.}}"
SAMPLES = 20
STARTERS = 20


async def fill(client: Client, count: int, worker: psutil.Process) -> float:
    """Start the runs and see each one wait. Gives the worker's peak memory in MB."""
    orders, peak = iter(range(count)), 0

    async def starter() -> None:
        nonlocal peak
        for order in orders:
            run = await client.run("waiting", {"order": order}, id=f"order-{order}")
            assert run.status == "waiting", run
            peak = max(peak, worker.memory_info().rss)

    await asyncio.gather(*(starter() for _ in range(STARTERS)))
    return peak / 1e6


async def inbox_pages(client: Client, count: int) -> list[float]:
    """Every page of 50, to the end."""
    seconds, seen, last = [], 0, None
    while seen < count:
        began = time.perf_counter()
        page = await client.requests(after=last)
        seconds.append(time.perf_counter() - began)
        seen, last = seen + len(page), page[-1]
    return seconds


async def cold_decisions(client: Client, root: Path) -> list[float]:
    """From sending the approval of one of the oldest runs until its write has landed."""
    seconds = []
    for order in range(SAMPLES):
        began = time.perf_counter()
        await client.approve(f"order-{order}", by="finance")
        while not (root / f"files/{order}.txt").exists():
            await asyncio.sleep(0.002)
        seconds.append(time.perf_counter() - began)
    return seconds


async def cancels(client: Client, model: ScriptedModel) -> list[float]:
    """From sending the cancel until the model's server sees its connection close."""
    seconds = []
    for number in range(SAMPLES):
        run = await client.start("thinking")
        while len(model.requests) <= number:
            await asyncio.sleep(0.002)
        # Spread over the call's heartbeat, which is what carries a cancel.
        await asyncio.sleep(number / SAMPLES)
        began = time.monotonic()
        await client.cancel(run)
        while len(model.disconnects) <= number:
            await asyncio.sleep(0.002)
        seconds.append(model.disconnects[number] - began)
    return seconds


def report(what: str, seconds: list[float], target: float) -> None:
    median, worst = statistics.median(seconds) * 1000, max(seconds) * 1000
    print(f"{what:<22} median {median:.0f} ms, worst {worst:.0f} ms of {len(seconds)} (target {target * 1000:.0f} ms)")


async def measure(count: int, root: Path, worker: psutil.Process, model: ScriptedModel) -> None:
    async with Client(root) as client:
        while not await client.workers():
            await asyncio.sleep(0.1)
        began = time.perf_counter()
        peak = await fill(client, count, worker)
        print(f"{'Runs waiting':<22} {count:,}, started in {time.perf_counter() - began:.0f} s")
        print(f"{'Worker memory':<22} {worker.memory_info().rss / 1e6:.0f} MB, peak {peak:.0f} MB (target 500 MB)")
        print(f"{'Worker CPU at rest':<22} {await asyncio.to_thread(worker.cpu_percent, 5):.1f}% of a core")
        report("Inbox page", await inbox_pages(client, count), 0.1)
        report("Cold decision", await cold_decisions(client, root), 1)
        report("Cancel", await cancels(client, model), 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10_000, help="the oldest are cold only once the cache is full")
    count = parser.parse_args().runs
    if count < SAMPLES:
        parser.error(f"--runs must be at least {SAMPLES}")
    with ScriptedModel() as model, fresh_place(**model.env) as place:
        (place.root / "workflows/waiting.yaml").write_text(WAITING)
        (place.root / "workflows/thinking.yaml").write_text(THINKING)
        model.respond = lambda body: Say("Too late.", delay=50)
        asyncio.run(measure(count, place.root, psutil.Process(place.spawn_worker().pid), model))


if __name__ == "__main__":
    main()
