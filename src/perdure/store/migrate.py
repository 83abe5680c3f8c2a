"""Applies the numbered SQL files that a database lacks."""

from importlib.resources import files
from typing import Any

from perdure.errors import PerdureError

_LOCK = 0x70657264


async def _applied(connection: Any) -> int:
    if not await connection.fetchval(
        "SELECT true FROM pg_tables WHERE schemaname = 'perdure' AND tablename = 'migrations'"
    ):
        return 0
    return int(await connection.fetchval("SELECT max(number) FROM perdure.migrations"))


async def migrate(connection: Any) -> None:
    scripts = sorted(files("perdure.store").joinpath("migrations").iterdir(), key=lambda script: script.name)
    applied = await _applied(connection)
    if applied > len(scripts):
        raise PerdureError("newer_format", "The database was set up by a newer Perdure. Upgrade this one.")
    if applied == len(scripts):
        return
    async with connection.transaction():
        # Whoever starts second waits here, and then finds nothing left to do.
        await connection.execute("SELECT pg_advisory_xact_lock($1)", _LOCK, timeout=600)
        await connection.execute(
            "CREATE SCHEMA IF NOT EXISTS perdure;"
            "CREATE TABLE IF NOT EXISTS perdure.migrations (number integer PRIMARY KEY, at timestamptz DEFAULT now())"
        )
        applied = await connection.fetchval("SELECT coalesce(max(number), 0) FROM perdure.migrations")
        for number, script in enumerate(scripts[applied:], applied + 1):
            await connection.execute(script.read_text(), timeout=600)
            await connection.execute("INSERT INTO perdure.migrations (number) VALUES ($1)", number)
