"""Not a peer but a yardstick: one local activity a call, with a journal, and nothing else that Perdure does.

It has one SDK worker, with eager start, no sandbox, no workflow thread, and the lean openai path.
"""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import timedelta
from functools import partial
from types import SimpleNamespace
from uuid import uuid4

import asyncpg
from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.service import GrpcCompression
from temporalio.worker import Worker

from benchmarks.contestants import asking
from benchmarks.workloads import CHAIN

QUEUE = "local"


@workflow.defn(sandboxed=False)
class Chain:
    @workflow.run
    async def run(self, text: str) -> str:
        for _ in range(CHAIN):
            text = await workflow.execute_local_activity("ask", text, start_to_close_timeout=timedelta(seconds=60))
        return text


async def _no_reset(connection: object) -> None:
    """Saves a round trip for each statement."""


@asynccontextmanager
async def serve(variant: str) -> AsyncIterator[SimpleNamespace]:
    @activity.defn
    async def ask(text: str) -> str:
        key = f"{activity.info().workflow_id} {activity.info().activity_id}"
        if (answer := await pool.fetchval("SELECT answer FROM journal WHERE key = $1", key)) is None:
            answer = await asking.ask(text)
            await pool.execute("INSERT INTO journal VALUES ($1, $2)", key, answer)
        return answer

    asking.LEAN = True
    client = await Client.connect(os.environ["BENCH_TEMPORAL"], grpc_compression=GrpcCompression.NONE)
    start = partial(client.execute_workflow, Chain.run, task_queue=QUEUE, request_eager_start=True)
    async with (
        asyncpg.create_pool(os.environ["BENCH_POSTGRES"], reset=_no_reset) as pool,
        Worker(client, task_queue=QUEUE, workflows=[Chain], activities=[ask], debug_mode=True),
    ):
        await pool.execute("CREATE TABLE journal (key text PRIMARY KEY, answer text)")
        yield SimpleNamespace(chain=lambda text: start(text, id=str(uuid4())))
