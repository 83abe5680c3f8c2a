"""Keeps a process that lacks one of a database's encryption keys away from it, before it can misread anything."""

from typing import Any

from perdure.encryption import VARIABLE, Keys, lacking
from perdure.errors import InvalidError

_UNAWARE = """SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()
    AND application_name LIKE 'perdure:%' AND strpos(application_name, $1) = 0"""


def application_name(keys: Keys) -> str:
    """How a connection shows which keys its process has. Postgres keeps 63 characters, so ids are cut short."""
    return "perdure:" + "".join(map(_short, keys.ids))


def _short(key_id: str) -> str:
    return f" {key_id[:4]}"


async def keys_in_use(connection: Any, keys: Keys) -> list[str]:
    """Raises if this process lacks any of them."""
    used = [row["id"] for row in await connection.fetch("SELECT id FROM perdure.keys ORDER BY since")]
    if missing := [key_id for key_id in used if key_id not in keys.ids]:
        raise lacking(missing)
    return used


async def admit(connection: Any, keys: Keys) -> None:
    used = await keys_in_use(connection, keys)
    if keys.current is None or keys.current in used:
        return
    if await connection.fetchval(_UNAWARE, _short(keys.current)):
        raise InvalidError(
            "key_not_shared",
            f"{VARIABLE} is new to this database, and a running worker, server or client lacks it. "
            f"Stop those first, or restart each with the new key in {VARIABLE}_2.",
        )
    await connection.execute("INSERT INTO perdure.keys (id) VALUES ($1) ON CONFLICT DO NOTHING", keys.current)
