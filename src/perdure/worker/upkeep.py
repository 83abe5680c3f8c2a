"""A worker's chores: showing that it is up, monitoring, noting what Temporal ended, and sweeping out what is old."""

import asyncio
import logging
from datetime import UTC, datetime, timedelta
from itertools import count
from typing import Any

from perdure.core.resolve import drop_idle
from perdure.errors import PerdureError
from perdure.monitoring.watch import keep_watch
from perdure.starter.connection import Connection
from perdure.starter.reconciling import reconcile_ended, reconcile_unheard
from perdure.store import cache, limits, progress
from perdure.store.changes import announce_worker

logger = logging.getLogger("perdure")

PRESENCE_SECONDS = 1
ROUND = 15
IDLE_VALUE_BEATS = 60
# Temporal lists a workflow as closed a little after it closes.
_LAG = timedelta(minutes=2)


async def keep_up(connection: Connection, presence: Any) -> None:
    await asyncio.gather(_keep_house(connection, presence), keep_watch(connection), return_exceptions=True)


async def _keep_house(connection: Connection, presence: Any) -> None:
    database, since = connection.database, datetime.fromtimestamp(0, UTC)
    try:
        for beat in count():
            await asyncio.sleep(PRESENCE_SECONDS)
            if beat % IDLE_VALUE_BEATS == 0:
                drop_idle(connection.cache)
            try:
                if presence.is_closed():
                    presence = await announce_worker(database, connection.queue)
                if beat % ROUND == 1:
                    began = datetime.now(UTC)
                    await reconcile_ended(connection, since)
                    since = began - _LAG
                    await reconcile_unheard(connection)
                    for sweep in (progress.sweep, limits.sweep, cache.sweep):
                        await sweep(database)
            except PerdureError as error:
                logger.debug("Upkeep waits for the next round: %s", error)
    finally:
        presence.terminate()
