"""AI-agent flows that outlive crashes, deploys and week-long waits."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from perdure.blocking import SyncClient as SyncClient
    from perdure.core.flow import Flow as Flow
    from perdure.errors import FlowError as FlowError
    from perdure.errors import InvalidError as InvalidError
    from perdure.errors import PerdureError as PerdureError
    from perdure.releases.views import Watch as Watch
    from perdure.starter.client import Client as Client
    from perdure.starter.messages import Message as Message
    from perdure.starter.timetable import Schedule as Schedule
    from perdure.starter.views import Receipt as Receipt
    from perdure.starter.views import Request as Request
    from perdure.starter.views import Run as Run
    from perdure.starter.watching import Update as Update
    from perdure.tools.decorator import ToolError as ToolError
    from perdure.tools.decorator import idempotency_key as idempotency_key
    from perdure.tools.decorator import tool as tool
    from perdure.worker.worker import Worker as Worker
    from perdure.worker.worker import run_worker as run_worker
    from perdure.workflows.child import run_flow as run_flow

# Loaded on first use, so that a module of tools, and `perdure validate`, do not pay for Temporal and openai.
_HOMES = {
    "Client": "starter.client",
    "Flow": "flows",
    "FlowError": "errors",
    "InvalidError": "errors",
    "Message": "starter.messages",
    "PerdureError": "errors",
    "Receipt": "starter.views",
    "Request": "starter.views",
    "Run": "starter.views",
    "Schedule": "starter.timetable",
    "SyncClient": "blocking",
    "ToolError": "tools.decorator",
    "Update": "starter.watching",
    "Watch": "releases.views",
    "Worker": "worker.worker",
    "idempotency_key": "tools.decorator",
    "run_flow": "workflows.child",
    "run_worker": "worker.worker",
    "tool": "tools.decorator",
}

if not TYPE_CHECKING:
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'perdure' has no attribute '{name}'")
        return getattr(import_module(f"perdure.{_HOMES[name]}"), name)
