"""Finds a project's Temporal and Postgres, starting the embedded ones where no setting names others."""

import asyncio
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from temporalio.client import Client as Temporal
from temporalio.envconfig import ClientConfig
from temporalio.runtime import LogForwardingConfig, LoggingConfig, Runtime, TelemetryConfig, TelemetryFilter
from temporalio.service import GrpcCompression, RPCError, RPCStatusCode

from perdure.config import Config
from perdure.core.plain import digest
from perdure.core.resolve import Cache, Resolver, new_cache
from perdure.cpu import taking_turns
from perdure.encryption import data_converter
from perdure.errors import InvalidError, PerdureError
from perdure.stack import Notice, Stack
from perdure.starter.lanes import Lanes
from perdure.store import runs
from perdure.store.blobs import Blobs
from perdure.store.changes import Changes
from perdure.store.database import Database


def temporal_settings() -> dict[str, Any]:
    """From Temporal's standard variables and its own settings file. It has no `target_host` if they name no server."""
    try:
        return dict(ClientConfig.load_client_connect_config())
    except (RuntimeError, OSError) as error:
        raise InvalidError("invalid_settings", f"Temporal's settings can't be read: {error}") from None


def task_queue(config: Config, *, embedded: bool) -> str:
    """On one machine the folder tells projects apart. Across machines only the name can."""
    named = f"perdure-{config.name}" if config.name else "perdure"
    default = f"{named}-{digest(os.fsencode(config.root))[:8]}" if embedded else named
    return os.environ.get("PERDURE_TASK_QUEUE") or config.task_queue or default


@contextmanager
def explained() -> Iterator[None]:
    """Turns what Temporal's client raises into an error of ours."""
    try:
        yield
    except RPCError as error:
        code = "not_found" if error.status == RPCStatusCode.NOT_FOUND else "no_temporal"
        raise PerdureError(code, f"Temporal answered {error.status.name}: {error.message}") from None


@cache
def _runtime() -> Runtime:
    """Temporal's native core would write to the terminal. This sends what it says through `logging`."""
    # It would warn of every workflow task of over 5 s, and one that is full of quick calls is meant to be that long.
    os.environ.setdefault("TEMPORAL_WORKFLOW_TASK_DURATION_WARN_SECONDS", "8")
    forwarding = LogForwardingConfig(logging.getLogger("temporalio.core"))
    with taking_turns():
        return Runtime(telemetry=TelemetryConfig(logging=LoggingConfig(TelemetryFilter("WARN", "ERROR"), forwarding)))


async def connect_temporal(settings: dict[str, Any]) -> Temporal:
    try:
        return await Temporal.connect(**settings, data_converter=data_converter(), runtime=_runtime())
    except (RuntimeError, ValueError) as error:
        cause = str(error).removeprefix("Failed client connect: ")[:300]
        message = f"Temporal at {settings['target_host']} is out of reach. Check TEMPORAL_ADDRESS, TLS and the key."
        raise PerdureError("no_temporal", f"{message} ({cause})") from None


@dataclass
class Connection:
    config: Config
    queue: str
    temporal: Temporal
    database: Database
    changes: Changes
    stack: Stack | None
    """Set when Temporal is the embedded one."""
    lanes: Lanes
    cache: Cache = field(default_factory=new_cache)
    stored_versions: set[str] = field(default_factory=set)

    @classmethod
    async def open(cls, config: Config, notice: Notice) -> Connection:
        settings, dsn = temporal_settings(), os.environ.get("PERDURE_DATABASE_URL")
        stack = None
        if "target_host" not in settings:
            stack = Stack(notice=notice)
            if dsn:
                address = await asyncio.to_thread(stack.temporal)
            else:
                address, dsn = await asyncio.to_thread(stack.ensure_services)
            settings = {"target_host": address, "grpc_compression": GrpcCompression.NONE}
        # Every worker of a cluster needs the same journal, or a finished call could be made again.
        elif not dsn:
            message = "TEMPORAL_ADDRESS names a server, so set PERDURE_DATABASE_URL to the Postgres that goes with it."
            raise InvalidError("invalid_settings", message)
        temporal = await connect_temporal(settings)
        database = await Database.connect(dsn)
        queue = task_queue(config, embedded=stack is not None)
        lanes = Lanes(temporal, lambda: connect_temporal(settings))
        return cls(config, queue, temporal, database, Changes(database), stack, lanes)

    async def close(self) -> None:
        await self.changes.close()
        await self.database.close()

    def patient(self) -> Connection:
        """The same, with queries that wait out an outage of Postgres."""
        return replace(self, database=self.database.patient())

    def resolver(self, lineage: str) -> Resolver:
        return Resolver(Blobs(self.database, lineage), self.cache)

    async def row(self, run: str) -> runs.RunRow:
        row = await runs.get(self.database, run)
        if row is None:
            raise PerdureError("unknown_run", f"There is no run '{run}'. `perdure runs` lists them.")
        if row.queue != self.queue:
            fix = f"Work from its folder, or set PERDURE_TASK_QUEUE={row.queue}."
            raise PerdureError("other_project", f"Run '{run}' belongs to another project. {fix}")
        return row
