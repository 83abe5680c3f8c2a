"""Backing up the embedded stack, and restoring it."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

from perdure.cli.options import json_option
from perdure.cli.output import note, print_json, say
from perdure.errors import InvalidError

if TYPE_CHECKING:
    from perdure.stack import Stack


def _embedded() -> Stack:
    from perdure.stack import Stack
    from perdure.starter.connection import temporal_settings

    if "target_host" in temporal_settings() or os.environ.get("PERDURE_DATABASE_URL"):
        message = "This command is for the embedded stack, and your settings name other servers."
        raise InvalidError("not_embedded", f"{message} docs/production.md has the steps for those.")
    return Stack(notice=note)


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@json_option
def backup(file: Path, as_json: bool) -> None:
    """Copy all of the embedded stack's data to a file, while it runs."""
    import asyncio

    from perdure.stack.backup import back_up

    asyncio.run(back_up(stack := _embedded(), file))
    size = file.stat().st_size
    if as_json:
        print_json({"file": str(file), "home": str(stack.home), "bytes": size})
    else:
        say(f"Backed up {stack.home} to {file} ({size:,} bytes).")


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@json_option
def restore(file: Path, as_json: bool) -> None:
    """Fill a new PERDURE_HOME from a backup."""
    from perdure.stack import backup as backups

    backups.restore(stack := _embedded(), file)
    if as_json:
        print_json({"file": str(file), "home": str(stack.home)})
    else:
        say(f"Restored {file} to {stack.home}.")
    note(
        "Open runs go on from the moment of the backup, and know of no write made since. Before you start a worker, "
        "look at `perdure runs`, and pause or cancel any that had gone further."
    )
