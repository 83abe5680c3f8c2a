"""A worker: it runs a project's flows and tools."""

import asyncio
import gc
import secrets
import signal
from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from datetime import timedelta
from pathlib import Path
from typing import Any, Self

import uvloop
from opentelemetry.sdk.trace.export import SpanExporter
from temporalio.client import Client as Temporal
from temporalio.worker import Worker as TemporalWorker

from perdure.activities.calls import Calls
from perdure.activities.reporter import Reporter
from perdure.activities.services import Services
from perdure.activities.storage import Storage
from perdure.errors import PerdureError
from perdure.knowledge.calls import KnowledgeCalls
from perdure.nodes.memory import MEMORY
from perdure.providers.models import Models
from perdure.secrets import Redactor
from perdure.starter.arguments import check_arguments
from perdure.starter.client import Client
from perdure.store.changes import announce_worker
from perdure.telemetry.tracing import Tracing
from perdure.tools.toolbox import Toolbox
from perdure.worker.conducting import conduct
from perdure.worker.lanes import LANES, open_lanes
from perdure.worker.launching import Launching
from perdure.worker.upkeep import keep_up
from perdure.worker.versioning import Versioning
from perdure.workflows.host import HOSTS, Host
from perdure.workflows.run import RunWorkflow

DRAIN_SECONDS = 60.0
LATE_WRITE_SECONDS = 10.0


class Worker:
    """Works for as long as its `async with` lasts.

    On leaving it stops polling and lets writes finish. Reads and model calls get `grace` seconds, and then go to
    the next worker. Spans go to `span_exporter`, or else where the standard OTLP variables say.
    """

    def __init__(self, client: Client, *, grace: float = 0, span_exporter: SpanExporter | None = None) -> None:
        check_arguments(Worker, client, grace=grace)
        self._client = client
        self._grace = grace
        self._span_exporter = span_exporter

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            services = self._services(stack)
            stack.push_async_callback(self._finish_writes, services)
            connection = self._client.connection
            clients = await stack.enter_async_context(connection.lanes.borrowed(LANES))
            presence = await announce_worker(connection.database, connection.queue)
            chores = [services.reporter.run(), keep_up(connection, presence), conduct(connection)]
            stack.push_async_callback(_stop, [asyncio.create_task(chore) for chore in chores])
            calls = Calls(services, f"{connection.queue}-{secrets.token_hex(6)}")
            # These are called inside a workflow, which has this thread but an event loop of its own.
            soon = asyncio.get_running_loop().call_soon_threadsafe
            host = Host(services.reporter.preview, lambda *call: soon(calls.stop, *call))
            HOSTS.setdefault(connection.queue, []).append(host)
            stack.callback(HOSTS[connection.queue].remove, host)
            try:
                for worker in self._temporal_workers(services, calls, clients):
                    await stack.enter_async_context(worker)
            except RuntimeError as error:
                cause = str(error).partition("Stack backtrace")[0].strip()
                raise PerdureError("no_temporal", f"The worker could not start: {cause}") from None
            await Versioning(connection).announce()
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._stack.__aexit__(*exception)  # type: ignore[arg-type]

    def _services(self, stack: AsyncExitStack) -> Services:
        connection = self._client.connection
        config, embedded = connection.config, connection.stack
        # A misspelt PERDURE_ENV stops the worker here, and not each run later.
        config.environment  # noqa: B018
        redactor = Redactor(config)
        tracing = Tracing(redactor, self._span_exporter)
        models = Models(config, (lambda: asyncio.to_thread(embedded.model)) if embedded else None)
        toolbox = Toolbox(config)
        stack.push_async_callback(asyncio.to_thread, tracing.close)
        stack.push_async_callback(models.close)
        stack.push_async_callback(toolbox.close)
        knowledge = KnowledgeCalls(config, connection.database, connection.queue)
        stack.push_async_callback(knowledge.close)
        reporter = Reporter(connection.database, tracing)
        return Services(
            config,
            connection.queue,
            connection.temporal,
            connection.database,
            connection.changes,
            connection.cache,
            models,
            toolbox,
            redactor,
            tracing,
            reporter,
            knowledge.table() | {MEMORY: self._client.memory.action},
        )

    def _temporal_workers(
        self, services: Services, calls: Calls, clients: list[Temporal]
    ) -> Iterator[AbstractAsyncContextManager[Any]]:
        """Queued activities get a worker apart from the workflows'. A shared one serves its local activities first,
        and under load leaves the queued ones unstarted until they time out."""
        slots, storage, launching = services.config.limits.worker_calls, Storage(services), Launching(self._client)
        versioning = Versioning(self._client.connection)
        shared: dict[str, Any] = {
            "max_concurrent_activities": slots,
            # A cancellation reaches a call only in the reply to a heartbeat.
            "max_heartbeat_throttle_interval": timedelta(milliseconds=500),
            "graceful_shutdown_timeout": timedelta(seconds=self._grace),
        }
        yield TemporalWorker(
            clients[0],
            task_queue=calls.own_queue,
            activities=[calls.take_over],
            **shared,
            **versioning.unversioned(),
        )
        shared |= versioning.options()
        queued: list[Any] = [calls.call, storage.ready, storage.page, launching.prepare, launching.outputs]
        yield TemporalWorker(
            clients[0], task_queue=services.queue, activities=[*queued, *versioning.activities], **shared
        )
        yield open_lanes(
            self._client.connection,
            clients,
            workflows=[RunWorkflow, *versioning.workflows],
            activities=[calls.quick, storage.look_up, storage.log, storage.put, storage.signal_times, storage.groups],
            max_concurrent_local_activities=slots,
            **shared,
        )

    async def _finish_writes(self, services: Services) -> None:
        """Those that outlasted their timeout. One that is cut off here stays a question for a person."""
        if services.unfinished:
            await asyncio.wait(services.unfinished, timeout=LATE_WRITE_SECONDS)
        await _stop(list(services.unfinished))


async def _stop(tasks: list[asyncio.Task[None]]) -> None:
    for task in tasks:
        task.cancel()
    if tasks:
        await asyncio.wait(tasks, timeout=2)


def calm_the_collector() -> None:
    """What is loaded by now stays for good, and hundreds of live runs are costly to walk again and again."""
    gc.freeze()
    # Full collections must still come, since a run that leaves the cache is a cycle.
    gc.set_threshold(10_000, 3, 2)


async def serve(client: Client) -> None:
    """Work until SIGTERM or Ctrl-C, then drain. A second signal ends the process at once."""
    stop, loop = asyncio.Event(), asyncio.get_running_loop()

    def begin_draining() -> None:
        stop.set()
        for number in (signal.SIGINT, signal.SIGTERM):
            loop.remove_signal_handler(number)
            signal.signal(number, signal.SIG_DFL)

    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, begin_draining)
    async with Worker(client, grace=DRAIN_SECONDS):
        calm_the_collector()
        await stop.wait()


def run_worker(folder: str | Path | None = None) -> None:
    """The whole of a worker program."""

    async def main() -> None:
        async with Client(folder) as client:
            await serve(client)

    uvloop.run(main())
