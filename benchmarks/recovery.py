"""How long a run stands still after `kill -9` of its worker in mid-call, with a new worker started at once."""

import asyncio
import time
from collections.abc import Iterator
from statistics import median

from benchmarks.place import Place, fresh_place
from benchmarks.workloads import CHAIN
from perdure import Client
from perdure.testing import Say, ScriptedModel

FLOW = "name: chain\nnodes:\n  n0: {type: llm, prompt: Go.}\n" + "".join(
    f"  n{index}: {{type: llm, prompt: '{{{{ n{index - 1} }}}}'}}\n" for index in range(1, CHAIN)
)
CALLS = {"A slow call (a queued activity)": (1.2, 2), "A short call (a local activity)": (0.1, 7)}
"""The model's delay, and the call in which the worker dies."""


async def _stood_still(place: Place, model: ScriptedModel, fatal: int) -> float:
    (place.root / "workflows/chain.yaml").write_text(FLOW)
    async with Client(place.root, notice=lambda line: None) as client:
        worker = place.spawn_worker()
        run = await client.start("chain")
        while len(model.requests) < fatal:
            await asyncio.sleep(0.002)
        worker.kill()
        killed = time.monotonic()
        place.spawn_worker()
        if (await client.wait(run)).status != "completed" or len(model.requests) != CHAIN + 1:
            raise SystemExit(f"The run made {len(model.requests)} calls, and not {CHAIN + 1}.")
        return model.requests[fatal].time - killed


def _trial(delay: float, fatal: int) -> float:
    with ScriptedModel() as model, fresh_place(**model.env) as place:
        model.respond = lambda body: Say("Done.", delay=delay)
        return asyncio.run(_stood_still(place, model, fatal))


def table(rounds: int) -> Iterator[str]:
    yield "| Worker killed in | Moving again after, s (range) |"
    yield "| --- | ---: |"
    for title, settings in CALLS.items():
        seconds = [_trial(*settings) for _ in range(rounds)]
        yield f"| {title} | {median(seconds):.1f} ({min(seconds):.1f}–{max(seconds):.1f}) |"
