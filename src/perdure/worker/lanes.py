"""A worker takes workflow tasks in several lanes, each a Temporal worker with a client of its own.

One Temporal worker hands Python one task at a time, with a switch of threads for each. Lanes bring several at once.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import timedelta
from typing import Any

from temporalio.client import Client as Temporal
from temporalio.worker import PollerBehaviorSimpleMaximum
from temporalio.worker import Worker as TemporalWorker

from perdure.cpu import taking_turns
from perdure.starter.connection import Connection

LANES = 10
CACHED_RUNS = 1000
WORKFLOW_TASKS = 300
"""With many more, a saturated worker comes round to each too seldom to end it before Temporal gives up on it."""

_OPTIONS: dict[str, Any] = {
    "no_remote_activities": True,
    # This runs workflow code on the event loop, with no hop to a thread and back. The deadlock timer that it turns off
    # guards against unbounded workflow code, and the driver's work comes in bounded slices.
    "debug_mode": True,
    # There is no such storage, but with any more the SDK makes a task for each payload, to look for it.
    "max_workflow_task_external_storage_concurrency": 1,
    "max_cached_workflows": CACHED_RUNS // LANES,
    "max_concurrent_workflow_tasks": WORKFLOW_TASKS // LANES,
    "workflow_task_poller_behavior": PollerBehaviorSimpleMaximum(2),
    "sticky_queue_schedule_to_start_timeout": timedelta(seconds=2),
}


@asynccontextmanager
async def open_lanes(connection: Connection, clients: list[Temporal], **options: Any) -> AsyncIterator[None]:
    with taking_turns():
        workers = [TemporalWorker(client, task_queue=connection.queue, **_OPTIONS, **options) for client in clients]
    async with AsyncExitStack() as stack:
        for worker in workers:
            await stack.enter_async_context(worker)
        # All at once, or the others would take on more while one drains.
        stack.push_async_callback(lambda: asyncio.gather(*(worker.shutdown() for worker in workers)))
        async with connection.lanes.opened(clients):
            yield
