"""Holds a call back until the limits of its user, model or tool have room."""

import asyncio
import random
import secrets
from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from fnmatch import fnmatchcase

from perdure.config import Rate
from perdure.core.plain import digest
from perdure.store import limits
from perdure.store.database import Database

RATE_HORIZON = 30.0
SEAT_PATIENCE = 5.0
_UNLIMITED = nullcontext()


class Throttled(Exception):
    """The wait is long. The activity gives up its place on the worker and is tried again, at no cost in attempts."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds


class Throttle:
    def __init__(self, database: Database, queue: str, user: str | None, per_user: Rate) -> None:
        self._database = database
        self._queue = queue
        limited = user is not None and (per_user.per_minute or per_user.concurrent)
        self._own = {f"user {digest(str(user).encode())}": per_user} if limited else {}

    def room(self, kind: str, name: str, configured: Mapping[str, Rate]) -> AbstractAsyncContextManager[None]:
        """The names that match one pattern share its limit."""
        matching = {f"{kind} {pattern}": rate for pattern, rate in configured.items() if fnmatchcase(name, pattern)}
        rates = self._own | matching
        return self._hold({f"{self._queue} {key}": rate for key, rate in rates.items()}) if rates else _UNLIMITED

    @asynccontextmanager
    async def _hold(self, rates: Mapping[str, Rate]) -> AsyncIterator[None]:
        holder = secrets.randbits(63)
        keeping = asyncio.create_task(self._keep(holder))
        try:
            for key, rate in rates.items():
                if rate.concurrent:
                    await self._take_seat(key, rate.concurrent, holder)
            for key, rate in rates.items():
                if rate.per_minute:
                    await self._take_turn(key, rate.per_minute)
            yield
        finally:
            keeping.cancel()
            if any(rate.concurrent for rate in rates.values()):
                await limits.leave_seats(self._database, holder)

    async def _take_seat(self, key: str, seats: int, holder: int) -> None:
        waited = 0.0
        while not await limits.take_seat(self._database, key, seats, holder):
            if waited > SEAT_PATIENCE:
                raise Throttled(random.uniform(0.5, SEAT_PATIENCE))
            await asyncio.sleep(pause := random.uniform(0.02, 0.05 + waited / 10))
            waited += pause

    async def _take_turn(self, key: str, per_minute: float) -> None:
        wait = await limits.reserve(self._database, key, 60 / per_minute, RATE_HORIZON)
        if wait is None:
            raise Throttled(random.uniform(RATE_HORIZON / 2, RATE_HORIZON))
        await asyncio.sleep(wait)

    async def _keep(self, holder: int) -> None:
        while True:
            await asyncio.sleep(limits.LEASE_SECONDS / 3)
            await limits.keep_seats(self._database, holder)
