"""The Python API for scripts: the same client, with calls that block."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from contextlib import AsyncExitStack
from functools import wraps
from pathlib import Path
from typing import Any, Concatenate, Self

import uvloop

from perdure.deploys.builds import Builds
from perdure.deploys.releases import Releases
from perdure.errors import PerdureError
from perdure.stack import Notice, to_stderr
from perdure.starter.client import Client
from perdure.starter.knowledge import Knowledge
from perdure.starter.memory import Memory
from perdure.starter.schedules import Schedules
from perdure.starter.sessions import Sessions


class _Blocking[A]:
    """Stands for an async object, whose work `run` does on the client's loop."""

    def __init__(self, inner: A, run: Callable[[Coroutine[Any, Any, Any]], Any]) -> None:
        self._inner, self._run = inner, run


def _blocking[A, **P, T](
    method: Callable[Concatenate[A, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate[_Blocking[A], P], T]:
    def call(self: _Blocking[A], /, *args: P.args, **kwargs: P.kwargs) -> T:
        result: T = self._run(method(self._inner, *args, **kwargs))
        return result

    wraps(method)(call)
    return call


def _iterating[A, **P, T](
    method: Callable[Concatenate[A, P], AsyncIterator[T]],
) -> Callable[Concatenate[_Blocking[A], P], Iterator[T]]:
    def call(self: _Blocking[A], /, *args: P.args, **kwargs: P.kwargs) -> Iterator[T]:
        items = method(self._inner, *args, **kwargs)

        async def following() -> T | None:
            return await anext(items, None)

        while (item := self._run(following())) is not None:
            yield item

    wraps(method)(call)
    return call


class SyncSessions(_Blocking[Sessions]):
    send = _blocking(Sessions.send)
    wait = _blocking(Sessions.wait)
    get = _blocking(Sessions.get)
    message = _blocking(Sessions.message)
    messages = _blocking(Sessions.messages)
    list = _blocking(Sessions.list)
    watch = _iterating(Sessions.watch)


class SyncMemory(_Blocking[Memory]):
    get = _blocking(Memory.get)
    set = _blocking(Memory.set)
    delete = _blocking(Memory.delete)
    search = _blocking(Memory.search)


class SyncKnowledge(_Blocking[Knowledge]):
    add = _blocking(Knowledge.add)
    add_texts = _blocking(Knowledge.add_texts)
    search = _blocking(Knowledge.search)
    bases = _blocking(Knowledge.bases)
    documents = _blocking(Knowledge.documents)
    remove = _blocking(Knowledge.remove)


class SyncSchedules(_Blocking[Schedules]):
    set = _blocking(Schedules.set)
    apply = _blocking(Schedules.apply)
    get = _blocking(Schedules.get)
    all = _blocking(Schedules.all)
    pause = _blocking(Schedules.pause)
    resume = _blocking(Schedules.resume)
    trigger = _blocking(Schedules.trigger)
    backfill = _blocking(Schedules.backfill)
    remove = _blocking(Schedules.remove)


class SyncReleases(_Blocking[Releases]):
    deploy = _blocking(Releases.deploy)
    widen = _blocking(Releases.widen)
    promote = _blocking(Releases.promote)
    rollback = _blocking(Releases.rollback)
    move = _blocking(Releases.move)
    get = _blocking(Releases.get)
    all = _blocking(Releases.all)
    report = _blocking(Releases.report)


class SyncBuilds(_Blocking[Builds]):
    all = _blocking(Builds.all)
    check = _blocking(Builds.check)
    ramp = _blocking(Builds.ramp)
    promote = _blocking(Builds.promote)
    drain = _blocking(Builds.drain)


class SyncClient(_Blocking[Client]):
    """Use it in `with`. With `worker=True` it also runs the flows, so a script needs nothing beside it."""

    def __init__(self, folder: str | Path | None = None, *, worker: bool = False, notice: Notice = to_stderr) -> None:
        super().__init__(Client(folder, notice=notice), self._on_loop)
        self._worker = worker
        self._loop: asyncio.AbstractEventLoop | None = None
        self.load = self._inner.load

    def __enter__(self) -> Self:
        self._stack = AsyncExitStack()
        self._loop = uvloop.new_event_loop()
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
        await self._stack.enter_async_context(self._inner)
        if self._worker:
            # Imported late: most scripts only start runs, and a worker's libraries are slow to load.
            from perdure.worker.worker import Worker

            await self._stack.enter_async_context(Worker(self._inner))

    def _on_loop[T](self, work: Coroutine[Any, Any, T]) -> T:
        if self._loop is None:
            work.close()
            raise PerdureError("not_connected", "Open the client first: `with SyncClient() as client`.")
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            return future.result()
        finally:
            future.cancel()

    @property
    def sessions(self) -> SyncSessions:
        return SyncSessions(self._inner.sessions, self._run)

    @property
    def memory(self) -> SyncMemory:
        return SyncMemory(self._inner.memory, self._run)

    @property
    def knowledge(self) -> SyncKnowledge:
        return SyncKnowledge(self._inner.knowledge, self._run)

    @property
    def schedules(self) -> SyncSchedules:
        return SyncSchedules(self._inner.schedules, self._run)

    @property
    def releases(self) -> SyncReleases:
        return SyncReleases(self._inner.releases, self._run)

    @property
    def builds(self) -> SyncBuilds:
        return SyncBuilds(self._inner.builds, self._run)

    watch = _iterating(Client.watch)
    resolve = _blocking(Client.resolve)
    chat = _blocking(Client.chat)
    erase = _blocking(Client.erase)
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
