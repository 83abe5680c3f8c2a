"""Results of reads that a node's `cache` lets other runs reuse."""

from perdure.store.database import Database


async def get(database: Database, key: str, max_age: float) -> bytes | None:
    query = "SELECT data FROM perdure.cache WHERE key = $1 AND stored_at > now() - make_interval(secs => $2)"
    found: bytes | None = await database.value(query, key, max_age)
    return found


async def put(database: Database, key: str, data: bytes, max_age: float, user: str | None = None) -> None:
    """`user` is whose run made the call, so that erasing them finds it."""
    await database.fetch(
        """INSERT INTO perdure.cache VALUES ($1, $2, now(), now() + make_interval(secs => $3), $4) ON CONFLICT (key)
        DO UPDATE SET (data, stored_at, expires_at, end_user) = ($2, now(), excluded.expires_at, $4)""",
        *(key, data, max_age, user),
    )


async def sweep(database: Database) -> None:
    await database.fetch("DELETE FROM perdure.cache WHERE expires_at < now()")
