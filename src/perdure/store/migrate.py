"""Applies the numbered SQL files that a database lacks."""

from importlib.resources import files
from typing import Any

from perdure.errors import PerdureError

_LOCK = 0x70657264


async def _applied(connection: Any) -> set[int]:
    if not await connection.fetchval(
        "SELECT true FROM pg_tables WHERE schemaname = 'perdure' AND tablename = 'migrations'"
    ):
        return set()
    return {row["number"] for row in await connection.fetch("SELECT number FROM perdure.migrations")}


async def migrate(connection: Any) -> None:
    scripts = {int(script.name[:4]): script for script in files("perdure.store").joinpath("migrations").iterdir()}
    applied = await _applied(connection)
    if applied - scripts.keys():
        raise PerdureError("newer_format", "The database was set up by a newer Perdure. Upgrade this one.")
    if applied == scripts.keys():
        return
    async with connection.transaction():
        # Whoever starts second waits here, and then finds nothing left to do.
        await connection.execute("SELECT pg_advisory_xact_lock($1)", _LOCK, timeout=600)
        await connection.execute(
            "CREATE SCHEMA IF NOT EXISTS perdure;"
            "CREATE TABLE IF NOT EXISTS perdure.migrations (number integer PRIMARY KEY, at timestamptz DEFAULT now())"
        )
        for number in sorted(scripts.keys() - await _applied(connection)):
            await connection.execute(scripts[number].read_text(), timeout=600)
            await connection.execute("INSERT INTO perdure.migrations (number) VALUES ($1)", number)
