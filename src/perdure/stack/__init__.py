"""The embedded stack: Temporal, Postgres and a small model, installed and started on first use."""

from perdure.stack.daemon import Service
from perdure.stack.programs import Notice
from perdure.stack.stack import Stack, to_stderr

__all__ = ["Notice", "Service", "Stack", "to_stderr"]
