"""Blocking work, off the event loop."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import copy_context


async def in_thread[T](work: Callable[[], T]) -> T:
    """Like `asyncio.to_thread`, but work that hangs holds up neither a pool nor the interpreter's exit."""
    outcome: Future[T] = Future()

    def run() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(work())
            except BaseException as error:
                outcome.set_exception(error)

    threading.Thread(target=copy_context().run, args=(run,), name="perdure-tool", daemon=True).start()
    return await asyncio.wrap_future(outcome)
