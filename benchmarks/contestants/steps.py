"""DBOS on Postgres, with one step a call. Its map gathers steps, which is quicker than its queues."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from types import SimpleNamespace

from dbos import DBOS

from benchmarks.contestants import asking
from benchmarks.workloads import CHAIN, MAP_CONCURRENCY, page_text

ask = DBOS.step()(asking.ask)
think = DBOS.step()(asking.think)


@DBOS.step()
async def page(number: int) -> str:
    return page_text(number)


@DBOS.workflow()
async def chain(text: str) -> str:
    for _ in range(CHAIN):
        text = await ask(text)
    return text


@DBOS.workflow()
async def each(items: list[str]) -> list[str]:
    results = []
    # In batches, since steps must begin in the same order every time.
    for first in range(0, len(items), MAP_CONCURRENCY):
        results += await asyncio.gather(*map(ask, items[first : first + MAP_CONCURRENCY]))
    return results


@DBOS.workflow()
async def agent(prompt: str) -> str:
    messages = [{"role": "user", "content": prompt}]
    while (reply := await think(messages)).get("tool_calls"):
        call, number = asking.page_asked_for(reply)
        messages += [reply, {"role": "tool", "tool_call_id": call, "content": await page(number)}]
    return reply["content"]


@asynccontextmanager
async def serve(variant: str) -> AsyncIterator[SimpleNamespace]:
    DBOS(config={"name": "bench", "system_database_url": os.environ["BENCH_POSTGRES"], "log_level": "WARNING"})
    DBOS.launch()
    try:
        yield SimpleNamespace(chain=chain, map=each, agent=agent)
    finally:
        DBOS.destroy()
