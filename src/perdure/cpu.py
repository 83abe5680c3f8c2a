"""Keeps the helpers of a worker from interrupting it many times for each call."""

import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress


@contextmanager
def taking_turns(*, spare_a_core: bool = False) -> Iterator[None]:
    """Threads and processes that begin in here wait for a busy core, where others would seize it as they wake.

    They inherit that from the calling thread, which has its own ways back afterwards. So the block must not await.
    """
    with ExitStack() as stack:
        # Some sandboxes refuse it, and only speed is lost.
        with suppress(OSError):
            if sys.platform == "linux" and os.sched_getscheduler(0) == os.SCHED_OTHER:
                os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
                stack.callback(os.sched_setscheduler, 0, os.SCHED_OTHER, os.sched_param(0))
            if sys.platform == "linux" and spare_a_core and len(cores := os.sched_getaffinity(0)) > 1:
                # Any one, so that the servers of several homes do not crowd together.
                os.sched_setaffinity(0, cores - {secrets.choice(list(cores))})
                stack.callback(os.sched_setaffinity, 0, cores)
        yield
