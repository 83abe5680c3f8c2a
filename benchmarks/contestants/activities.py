"""Hand-written Temporal workflows with one activity a call, on the same tuned server as Perdure."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import timedelta
from uuid import uuid4

from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.worker import Worker

with workflow.unsafe.imports_passed_through():
    from benchmarks.contestants import asking
    from benchmarks.workloads import CHAIN, MAP_CONCURRENCY

QUEUE = "plain"


@activity.defn
async def ask(text: str) -> str:
    return await asking.ask(text)


async def _call(text: str) -> str:
    return await workflow.execute_activity(ask, text, start_to_close_timeout=timedelta(seconds=60))


@workflow.defn
class Chain:
    @workflow.run
    async def run(self, text: str) -> str:
        for _ in range(CHAIN):
            text = await _call(text)
        return text


@workflow.defn
class Map:
    @workflow.run
    async def run(self, items: list[str]) -> list[str]:
        room = asyncio.Semaphore(MAP_CONCURRENCY)

        async def one(item: str) -> str:
            async with room:
                return await _call(item)

        return await asyncio.gather(*map(one, items))


class Plain:
    def __init__(self, client: Client) -> None:
        self._client = client

    async def chain(self, text: str) -> str:
        return await self._client.execute_workflow(Chain.run, text, id=str(uuid4()), task_queue=QUEUE)

    async def map(self, items: list[str]) -> list[str]:
        return await self._client.execute_workflow(Map.run, items, id=str(uuid4()), task_queue=QUEUE)


@asynccontextmanager
async def serve(variant: str) -> AsyncIterator[Plain]:
    client = await Client.connect(os.environ["BENCH_TEMPORAL"])
    # As many slots as Perdure has. The default of 100 would hold 300 slow calls back.
    async with Worker(
        client, task_queue=QUEUE, workflows=[Chain, Map], activities=[ask], max_concurrent_activities=500
    ):
        yield Plain(client)
