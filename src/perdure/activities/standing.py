"""Whether Temporal still counts on an activity. A worker that thaws holds tasks that went to others long ago."""

import time
from datetime import timedelta

from temporalio import activity
from temporalio.client import AsyncActivityCancelledError, Client
from temporalio.service import RPCError

FRESH_SECONDS = 2.0
"""Well under the heartbeat timeout, so a younger task can't have been given up, and nobody need be asked."""
_PATIENCE = timedelta(seconds=4)


async def still_wanted(temporal: Client) -> bool:
    info = activity.info()
    if time.time() - info.started_time.timestamp() < FRESH_SECONDS:
        return True
    try:
        await temporal.get_async_activity_handle(task_token=info.task_token).heartbeat(rpc_timeout=_PATIENCE)
    except AsyncActivityCancelledError:
        # A run that is being cancelled waits for its writes, and then undoes them.
        return True
    except RPCError:
        return False
    return True
