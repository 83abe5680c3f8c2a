"""Tells readers when a run has changed, and whether any worker is up."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from cachetools import TTLCache

from perdure.store.database import Database, StoreUnavailable, explained

RECHECK_SECONDS = 1.0
_WORKERS = 0x77726B
_SIGNALLED = "signalled "


class Changes:
    """A notification can be lost, so a waiter also wakes by itself each second."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._connection: Any = None
        self._connecting = asyncio.Lock()
        self._watchers: dict[str, set[asyncio.Event]] = {}
        self._signalled: TTLCache[str, bool] = TTLCache(10_000, ttl=10)

    @contextmanager
    def watching(self, run: str) -> Iterator[asyncio.Event]:
        """Enter before the first read, so that no change falls between a read and a wait."""
        changed = asyncio.Event()
        self._watchers.setdefault(run, set()).add(changed)
        try:
            yield changed
        finally:
            self._watchers[run].discard(changed)
            if not self._watchers[run]:
                del self._watchers[run]

    async def wait(self, changed: asyncio.Event, seconds: float = RECHECK_SECONDS) -> None:
        if self._connection is None or self._connection.is_closed():
            with suppress(StoreUnavailable):
                await self._listen()
                return
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await changed.wait()
        changed.clear()

    def may_be_signalled(self, run: str) -> bool:
        """Whether one of our clients has lately sent the run something, or we would not know."""
        return run in self._signalled or self._connection is None or self._connection.is_closed()

    async def close(self) -> None:
        if self._connection is not None:
            self._connection.terminate()

    async def _listen(self) -> None:
        async with self._connecting:
            if self._connection is None or self._connection.is_closed():
                connection = await self._database.session()
                with explained(connection):
                    await connection.add_listener("perdure", self._notified)
                self._connection = connection

    def _notified(self, connection: Any, pid: int, channel: str, run: object) -> None:
        if str(run).startswith(_SIGNALLED):
            self._signalled[str(run).removeprefix(_SIGNALLED)] = True
        for changed in self._watchers.get(str(run), ()):
            changed.set()


async def announce_signal(database: Database, run: str) -> None:
    """Temporal tells a worker of a signal only when the run's workflow task ends. This makes it end soon."""
    with suppress(StoreUnavailable, TimeoutError):
        async with asyncio.timeout(RECHECK_SECONDS):
            await database.fetch("SELECT pg_notify('perdure', $1)", _SIGNALLED + run)


async def announce_worker(database: Database, queue: str) -> Any:
    """Gives a connection that holds a lock for as long as it lives. The lock goes the moment the worker dies."""
    connection = await database.session()
    with explained(connection):
        await connection.execute("SELECT pg_advisory_lock_shared($1, hashtext($2) & 2147483647)", _WORKERS, queue)
    return connection


async def count_workers(database: Database, queue: str) -> int:
    query = """SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND classid = $1::int::oid
        AND objid = (hashtext($2) & 2147483647)::oid
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"""
    return int(await database.value(query, _WORKERS, queue))
