"""What the activities of one worker share."""

import asyncio
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field
from typing import Any

from temporalio.client import Client

from perdure.activities.reporter import Reporter
from perdure.config import Config
from perdure.core.resolve import Cache, Resolver
from perdure.providers.models import Models
from perdure.secrets import Redactor
from perdure.store.blobs import Blobs
from perdure.store.changes import Changes
from perdure.store.database import Database
from perdure.telemetry.tracing import Tracing
from perdure.tools.action import Action
from perdure.tools.toolbox import Toolbox


@dataclass
class Services:
    config: Config
    queue: str
    temporal: Client
    database: Database
    changes: Changes
    cache: Cache
    models: Models
    toolbox: Toolbox
    redactor: Redactor
    tracing: Tracing
    reporter: Reporter
    builtins: dict[str, Callable[[Any], Action]] = field(default_factory=dict)
    """Calls that need the worker's own database, by their kind or by the name of a built-in tool."""
    unfinished: set[asyncio.Task[Any]] = field(default_factory=set)
    """Attempts and writes that are under way, whether or not an activity still waits for them."""

    def resolver(self, database: Database, lineage: str) -> Resolver:
        return Resolver(Blobs(database, lineage), self.cache, asyncio.to_thread)

    def spawn(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        task = asyncio.create_task(work)
        self.unfinished.add(task)
        task.add_done_callback(self.unfinished.discard)
        return task
