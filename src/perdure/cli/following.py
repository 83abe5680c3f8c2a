"""Follows a run on the command line."""

from contextlib import AsyncExitStack

from perdure.cli.output import print_json, say
from perdure.starter.client import Client
from perdure.worker.worker import Worker


async def follow(client: Client, run_id: str, *, as_json: bool, timeout: float | None = None) -> int:
    """Show the run live, hosting a worker on the embedded stack; print how it stands, and give the exit status."""
    async with AsyncExitStack() as stack:
        if client.connection.stack:
            await stack.enter_async_context(Worker(client))
        run = await client.wait(run_id, timeout=timeout)
    if as_json:
        print_json(run)
    else:
        say(f"{run.id} {run.status}")
    return int(run.status in ("failed", "cancelled"))
