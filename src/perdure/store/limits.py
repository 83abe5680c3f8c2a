"""Rate and concurrency limits that hold across workers."""

from perdure.store.database import Database

LEASE_SECONDS = 15

_RESERVE = """
INSERT INTO perdure.rates AS old VALUES ($1, clock_timestamp() + make_interval(secs => $2))
ON CONFLICT (name) DO UPDATE SET free_at = greatest(old.free_at, clock_timestamp()) + make_interval(secs => $2)
WHERE old.free_at < clock_timestamp() + make_interval(secs => $3)
RETURNING extract(epoch FROM free_at - clock_timestamp())::float8 - $2
"""

_TAKE = """
INSERT INTO perdure.leases AS old
SELECT $1, free.seat, $3, now() + make_interval(secs => $4) FROM generate_series(1, $2) AS free (seat)
WHERE NOT EXISTS (SELECT FROM perdure.leases WHERE name = $1 AND seat = free.seat AND expires_at > now())
ORDER BY random() LIMIT 1
ON CONFLICT (name, seat) DO UPDATE SET holder = excluded.holder, expires_at = excluded.expires_at
WHERE old.expires_at <= now() RETURNING true
"""


async def reserve(database: Database, name: str, spacing: float, horizon: float) -> float | None:
    """Book the next free moment and give the seconds until it; None if it lies beyond the horizon."""
    wait: float | None = await database.value(_RESERVE, name, spacing, horizon)
    return wait


async def take_seat(database: Database, name: str, seats: int, holder: int) -> bool:
    return bool(await database.value(_TAKE, name, seats, holder, LEASE_SECONDS))


async def keep_seats(database: Database, holder: int) -> None:
    query = "UPDATE perdure.leases SET expires_at = now() + make_interval(secs => $2) WHERE holder = $1"
    await database.fetch(query, holder, LEASE_SECONDS)


async def leave_seats(database: Database, holder: int) -> None:
    await database.fetch("DELETE FROM perdure.leases WHERE holder = $1", holder)


async def sweep(database: Database) -> None:
    await database.fetch("DELETE FROM perdure.rates WHERE free_at < now()")
    await database.fetch("DELETE FROM perdure.leases WHERE expires_at < now()")
