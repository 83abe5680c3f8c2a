"""The Python API for scripts: the same client, with calls that block."""

import asyncio
import threading
from collections.abc import Callable, Coroutine, Iterator
from contextlib import AsyncExitStack
from functools import wraps
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from perdure.errors import PerdureError
from perdure.stack import Notice, to_stderr
from perdure.starter.client import Client, RunRef
from perdure.starter.watching import Update

P = ParamSpec("P")
T = TypeVar("T")


def _blocking(
    method: Callable[Concatenate[Client, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate["SyncClient", P], T]:
    def call(self: "SyncClient", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._run(method(self._client, *args, **kwargs))

    wraps(method)(call)
    return call


class SyncClient:
    """Use it in `with`. With `worker=True` it also runs the flows, so a script needs nothing beside it."""

    def __init__(self, folder: str | Path | None = None, *, worker: bool = False, notice: Notice = to_stderr) -> None:
        self._client = Client(folder, notice=notice)
        self._worker = worker
        self._loop: asyncio.AbstractEventLoop | None = None
        self.load = self._client.load

    def __enter__(self) -> Self:
        self._stack = AsyncExitStack()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="perdure", daemon=True)
        self._thread.start()
        try:
            self._run(self._open())
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        assert self._loop is not None
        try:
            self._run(self._stack.aclose())
            self._run(self._loop.shutdown_asyncgens())
        finally:
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()
            self._loop = None

    async def _open(self) -> None:
        await self._stack.enter_async_context(self._client)
        if self._worker:
            # Imported late: most scripts only start runs, and a worker's libraries are slow to load.
            from perdure.worker.worker import Worker

            await self._stack.enter_async_context(Worker(self._client))

    def _run(self, work: Coroutine[Any, Any, T]) -> T:
        if self._loop is None:
            work.close()
            raise PerdureError("not_connected", "Open the client first: `with SyncClient() as client`.")
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            return future.result()
        finally:
            future.cancel()

    def watch(self, run: RunRef, *, after: int | None = None, to_end: bool = False) -> Iterator[Update]:
        updates = self._client.watch(run, after=after, to_end=to_end)

        async def following() -> Update | None:
            return await anext(updates, None)

        while (update := self._run(following())) is not None:
            yield update

    start = _blocking(Client.start)
    run = _blocking(Client.run)
    retry = _blocking(Client.retry)
    fork = _blocking(Client.fork)
    audit = _blocking(Client.audit)
    prune = _blocking(Client.prune)
    get = _blocking(Client.get)
    wait = _blocking(Client.wait)
    events = _blocking(Client.events)
    runs = _blocking(Client.runs)
    requests = _blocking(Client.requests)
    workers = _blocking(Client.workers)
    decide = _blocking(Client.decide)
    approve = _blocking(Client.approve)
    reject = _blocking(Client.reject)
    answer = _blocking(Client.answer)
    send = _blocking(Client.send)
    cancel = _blocking(Client.cancel)
    pause = _blocking(Client.pause)
    resume = _blocking(Client.resume)
