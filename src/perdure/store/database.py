"""The connection pool, and the one place where Postgres being away becomes an error of ours."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from typing import Any

import asyncpg

from perdure.encryption import Keys
from perdure.errors import InvalidError, PerdureError
from perdure.store.convoy import Convoy
from perdure.store.keys import admit, application_name
from perdure.store.migrate import migrate

logger = logging.getLogger("perdure")

POOL_SIZE = 10
STATEMENT_SECONDS = 30

_AWAY = (
    OSError,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,
    asyncpg.PostgresConnectionError,
    asyncpg.OperatorInterventionError,
    asyncpg.InsufficientResourcesError,
    asyncpg.TransactionRollbackError,
    asyncpg.ReadOnlySQLTransactionError,
    asyncpg.InvalidAuthorizationSpecificationError,
    asyncpg.InvalidCatalogNameError,
)


class StoreUnavailable(PerdureError):
    """The same statement may work later."""


def _bad_address() -> InvalidError:
    return InvalidError("invalid_settings", "PERDURE_DATABASE_URL is not a postgresql://user@host/database address.")


@contextmanager
def explained(connection: Any = None) -> Iterator[None]:
    """A connection that is given is closed if Postgres is away, since it may only have timed out."""
    try:
        yield
    except asyncpg.ClientConfigurationError:
        raise _bad_address() from None
    except _AWAY as error:
        if connection is not None:
            connection.terminate()
        raise StoreUnavailable("no_database", f"Postgres is out of reach: {error or type(error).__name__}") from None


async def _keep_session(connection: Any) -> None:
    """No statement of ours leaves anything behind, so the pool's round trip to reset a connection is saved."""


async def _encrypt(keys: Keys, connection: Any) -> None:
    def decrypt(data: bytes) -> bytes:
        try:
            return keys.decrypt(data)
        except InvalidError as error:
            # No run fails for want of a key: its work waits for a worker that has it.
            raise (StoreUnavailable(error.code, error.message) if error.code == "no_key" else error) from None

    if keys.ids:
        await connection.set_type_codec(
            "bytea", schema="pg_catalog", encoder=keys.encrypt, decoder=decrypt, format="binary"
        )


def _options(keys: Keys) -> dict[str, Any]:
    settings = {"application_name": application_name(keys)}
    return {"timeout": 10, "command_timeout": STATEMENT_SECONDS, "server_settings": settings}


class Database:
    def __init__(self, dsn: str, pool: asyncpg.Pool[asyncpg.Record], *, patient: bool = False) -> None:
        self._dsn = dsn
        self._pool = pool
        self._patient = patient
        self._convoys: dict[str, Convoy] = {}
        self.linger: Callable[[], float] = lambda: 0
        """How long a statement of `row_together` waits for others."""
        self._twin = self if patient else Database(dsn, pool, patient=True)

    @classmethod
    async def connect(cls, dsn: str) -> Database:
        """Connect, and bring the schema up to date."""
        keys = Keys()
        with explained():
            try:
                pool = await asyncpg.create_pool(
                    dsn,
                    # With a floor, the pool logs a traceback each time that it fails to reconnect by itself.
                    min_size=0,
                    max_size=POOL_SIZE,
                    init=partial(_encrypt, keys),
                    reset=_keep_session,
                    **_options(keys),
                )
            except ValueError:
                # Its text may quote the password.
                raise _bad_address() from None
            try:
                async with pool.acquire() as connection:
                    await migrate(connection)
                    await admit(connection, keys)
            except BaseException:
                pool.terminate()
                raise
        return cls(dsn, pool)

    async def close(self) -> None:
        try:
            await asyncio.wait_for(self._pool.close(), 5)
        except _AWAY:
            self._pool.terminate()

    def patient(self) -> Database:
        """The same pool, with statements that wait out an outage. Each must be safe to run twice."""
        return self._twin

    def fetch(self, query: str, *args: Any) -> Coroutine[Any, Any, list[asyncpg.Record]]:
        return self._send(self._pool.fetch, query, *args)

    async def row_together(self, query: str, *args: Any) -> asyncpg.Record:
        """For a quick statement that always gives one row. It may share a transaction with others of its kind."""
        if query not in self._convoys:
            self._convoys[query] = Convoy(partial(self._fetch_each, query), lambda: self.linger())
        row: asyncpg.Record = await self._convoys[query].join(args)
        return row

    async def _fetch_each(self, query: str, batch: list[tuple[Any, ...]]) -> Sequence[Any]:
        try:
            return await self._send(self._pool.fetchmany, query, batch)
        except asyncpg.PostgresError, ValueError:
            # One statement's fault must not fail the others.
            return await asyncio.gather(*(self.row(query, *args) for args in batch), return_exceptions=True)

    async def _send(self, method: Callable[..., Awaitable[list[asyncpg.Record]]], *args: Any) -> list[asyncpg.Record]:
        delay = 0.1
        while True:
            try:
                with explained():
                    return await method(*args)
            except StoreUnavailable as error:
                if not self._patient or self._pool.is_closing():
                    raise
                if delay == 0.1:
                    logger.warning("%s. Waiting for it.", error)
            await asyncio.sleep(delay := min(delay * 2, 2))

    async def row(self, query: str, *args: Any) -> asyncpg.Record | None:
        return next(iter(await self.fetch(query, *args)), None)

    async def value(self, query: str, *args: Any) -> Any:
        row = await self.row(query, *args)
        return None if row is None else row[0]

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Any]:
        with explained():
            async with self._pool.acquire() as connection, connection.transaction():
                yield connection

    async def session(self) -> asyncpg.Connection[asyncpg.Record]:
        """A connection of one's own, for what a pool drops: listening and session locks."""
        with explained():
            connection: asyncpg.Connection[asyncpg.Record] = await asyncpg.connect(
                self._dsn, **_options(keys := Keys())
            )
            await _encrypt(keys, connection)
            return connection
