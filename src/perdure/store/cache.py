"""Results of reads that a node's `cache` lets other runs reuse."""

from perdure.store.database import Database


async def get(database: Database, key: str, max_age: float) -> bytes | None:
    query = "SELECT data FROM perdure.cache WHERE key = $1 AND stored_at > now() - make_interval(secs => $2)"
    found: bytes | None = await database.value(query, key, max_age)
    return found


async def put(database: Database, key: str, data: bytes, max_age: float) -> None:
    await database.fetch(
        """INSERT INTO perdure.cache VALUES ($1, $2, now(), now() + make_interval(secs => $3)) ON CONFLICT (key)
        DO UPDATE SET data = excluded.data, stored_at = excluded.stored_at, expires_at = excluded.expires_at""",
        key,
        data,
        max_age,
    )


async def sweep(database: Database) -> None:
    await database.fetch("DELETE FROM perdure.cache WHERE expires_at < now()")
