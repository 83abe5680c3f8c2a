"""A worker's monitoring chore."""

import asyncio
import logging

from perdure.errors import PerdureError
from perdure.monitoring.alerts import judge_rules
from perdure.monitoring.counting import count_runs
from perdure.starter.connection import Connection
from perdure.telemetry.metrics import Metrics

logger = logging.getLogger("perdure")

ROUND_SECONDS = 2.0


async def keep_watch(connection: Connection) -> None:
    metrics, behind = Metrics.configured(), False
    try:
        while True:
            await asyncio.sleep(0 if behind else ROUND_SECONDS)
            behind = False
            try:
                behind = await count_runs(connection, metrics)
                if connection.config.alerts:
                    await judge_rules(connection)
            except PerdureError as error:
                logger.debug("Monitoring waits for the next round: %s", error)
            except Exception:
                # Alerts must not end in silence because one round went wrong.
                logger.exception("A round of monitoring failed")
    finally:
        if metrics:
            await asyncio.to_thread(metrics.close)
