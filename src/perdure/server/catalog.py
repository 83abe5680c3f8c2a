"""The flows that a request may name. A name is looked up among the project's, and is never used as a path."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from perdure.config import Config
from perdure.core.flow import Program
from perdure.errors import FlowError, PerdureError, suggest
from perdure.flows.loader import FOLDER, SUFFIXES
from perdure.starter.client import Client
from perdure.store import releases


def flow_files(config: Config) -> dict[str, Path]:
    """By name without the suffix. A link that leads out of the project does not count."""
    files = (file for suffix in reversed(SUFFIXES) for file in (config.root / FOLDER).glob(f"*{suffix}"))
    inside = {file.stem: file for file in files if file.is_file() and file.resolve().is_relative_to(config.root)}
    return dict(sorted(inside.items()))


def flow_file(config: Config, name: str) -> Path:
    files = flow_files(config)
    if name not in files:
        raise _unknown(name, files)
    return files[name]


async def load_file(client: Client, name: str) -> Program:
    return await asyncio.to_thread(client.load, flow_file(client.config, name))


async def file_of_flow(client: Client, flow: str) -> Path:
    """By the name inside the file, which is the one that runs show."""
    for name, file in sorted(flow_files(client.config).items(), key=lambda pair: pair[0] != flow):
        with suppress(FlowError):
            if (await load_file(client, name)).flow.name == flow:
                return file
    raise PerdureError("unknown_flow", f"No valid file in {FOLDER}/ holds the flow '{flow}'.")


async def deployed(client: Client) -> list[str]:
    return await releases.names(client.connection.database, client.task_queue)


async def known(client: Client, name: str) -> str:
    """The name, once it is safe to hand to the client: that of a file, or of a deployed flow."""
    if name not in (files := flow_files(client.config)) and name not in (names := await deployed(client)):
        raise _unknown(name, [*files, *names])
    return name


def _unknown(name: str, names: Iterable[str]) -> PerdureError:
    return PerdureError(
        "unknown_flow", f"This project has no flow '{name[:200]}'. {suggest(name[:200], names)}".strip()
    )
