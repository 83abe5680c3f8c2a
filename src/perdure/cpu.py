"""Keeps the helpers of a worker from interrupting it many times for each call."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress


@contextmanager
def taking_turns() -> Iterator[None]:
    """Threads and processes that begin in here wait for a busy core, where others would seize it as they wake.

    Their share of the machine stays the same. The caller gets its own policy back, so the block must not await.
    """
    with ExitStack() as stack:
        # Some sandboxes refuse it, and only speed is lost.
        with suppress(OSError):
            if sys.platform == "linux" and os.sched_getscheduler(0) == os.SCHED_OTHER:
                os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
                stack.callback(os.sched_setscheduler, 0, os.SCHED_OTHER, os.sched_param(0))
        yield
