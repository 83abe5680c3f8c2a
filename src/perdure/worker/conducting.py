"""A worker's chore: giving each session's messages their turns."""

import asyncio
import logging
import secrets
import time
from contextlib import suppress

from perdure.errors import PerdureError
from perdure.starter import turns
from perdure.starter.connection import Connection
from perdure.store import sessions

logger = logging.getLogger("perdure")

SESSIONS_AT_ONCE = 500
HOLD_SECONDS = 4.0
"""How long the sessions of a worker that died stand still."""


async def conduct(connection: Connection) -> None:
    database, holder, renewed = connection.database, secrets.token_hex(8), time.monotonic()
    attended: dict[str, asyncio.Task[None]] = {}

    async def attend(key: str) -> None:
        try:
            while await turns.advance(connection, key):
                pass
            await sessions.hold(database, holder, [key], 0)
        except Exception as error:
            logger.log(
                logging.DEBUG if isinstance(error, PerdureError) else logging.ERROR, "A session waits: %r", error
            )
            await asyncio.sleep(1)
        finally:
            del attended[key]
            # A message may have come just as it was found idle.
            changed.set()

    with connection.changes.watching(sessions.topic(connection.queue)) as changed:
        try:
            while True:
                with suppress(PerdureError):
                    if attended and time.monotonic() - renewed > HOLD_SECONDS / 4:
                        renewed = time.monotonic()
                        await sessions.hold(database, holder, list(attended), HOLD_SECONDS)
                    room = SESSIONS_AT_ONCE - len(attended)
                    for key in await sessions.claim(
                        database, connection.queue, holder, [*attended], room, HOLD_SECONDS
                    ):
                        attended[key] = asyncio.create_task(attend(key))
                await connection.changes.wait(changed)
        finally:
            if held := dict(attended):
                for task in held.values():
                    task.cancel()
                await asyncio.wait(held.values())
                with suppress(PerdureError):
                    await sessions.hold(database, holder, list(held), 0)
