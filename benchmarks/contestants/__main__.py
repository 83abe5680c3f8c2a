"""One contestant on one workload. It warms up, says `ready`, waits for a line, works, and prints its seconds."""

import asyncio
import gc
import sys
import time
from importlib import import_module

import uvloop

from benchmarks.contestants import CONTESTANTS
from benchmarks.workloads import WORKLOADS


async def main(name: str, workload: str) -> None:
    async with import_module(f"benchmarks.contestants.{CONTESTANTS[name].module}").serve(name) as contestant:
        await WORKLOADS[workload].run(contestant, warm_up=True)
        gc.freeze()
        gc.set_threshold(10_000, 3, 2)
        print("ready", flush=True)
        await asyncio.to_thread(sys.stdin.readline)
        began = time.perf_counter()
        await WORKLOADS[workload].run(contestant)
        print(time.perf_counter() - began, flush=True)
        await asyncio.to_thread(sys.stdin.readline)


# The loop and the collector's settings are those of `perdure worker`. The peers get the same.
uvloop.run(main(*sys.argv[1:]))
