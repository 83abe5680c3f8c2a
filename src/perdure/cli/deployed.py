"""What the command line needs to know of deployed flows before, or without, starting a run."""

import os
from contextlib import suppress
from typing import TYPE_CHECKING

from perdure.cli.options import open_client
from perdure.cli.output import note
from perdure.config import Config
from perdure.core.flow import Program
from perdure.errors import PerdureError
from perdure.flows import load_flow
from perdure.flows.loader import SUFFIXES
from perdure.stack.folders import default_home

if TYPE_CHECKING:
    from perdure.starter.client import Client


def may_be_deployed(flow: str) -> bool:
    """Nothing is where there has never been a database, and no service is started to learn that."""
    has_database = os.environ.get("PERDURE_DATABASE_URL") or (default_home().expanduser() / "postgres").exists()
    return bool(has_database) and not flow.endswith(SUFFIXES) and "/" not in flow


async def current_version(flow: str) -> Program | None:
    if not may_be_deployed(flow):
        return None
    from perdure.starter.choosing import is_name
    from perdure.store import releases, runs

    async with open_client() as client:
        database = client.connection.database
        standing = await releases.standing(database, client.task_queue, flow) if is_name(flow) else None
        return None if standing is None else await runs.program(database, standing.current)


def note_if_not_the_file(flow: str, program: Program, config: Config) -> None:
    """Whoever has just edited the file expects to see it run."""
    with suppress(PerdureError):
        if load_flow(flow, config).version != program.version:
            note(f"This is the deployed version {program.version}, and the file differs. To run that, give its path.")


async def resolved(client: Client, flow: str) -> Program:
    note_if_not_the_file(flow, program := await client.resolve(flow), client.config)
    return program
