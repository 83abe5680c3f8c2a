"""Erasing a user."""

import os
from typing import TYPE_CHECKING

import click

from perdure.cli.options import connected, json_option
from perdure.cli.output import clean, print_json, say

if TYPE_CHECKING:
    from perdure.starter.client import Client
    from perdure.starter.erasing import Erased


def _counted(erased: Erased) -> str:
    counts = {"session": erased.sessions, "message": erased.messages, "run": erased.runs, "fact": erased.facts}
    return ", ".join(f"{count:,} {name}{'s' * (count != 1)}" for name, count in counts.items())


@click.command()
@click.argument("user")
@click.option("--dry-run", is_flag=True, help="Count, and remove nothing.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first, even on a terminal.")
@json_option
@connected
async def erase(client: Client, user: str, dry_run: bool, yes: bool, as_json: bool) -> None:
    """Remove a user's sessions, memory and runs for good.

    Runs that are still open are stopped, and nothing that they did is undone.
    """
    if not (dry_run or yes) and os.isatty(0):
        found = _counted(await client.erase(user, dry_run=True))
        click.confirm(clean(f"Erase {user} for good ({found})?"), abort=True, err=True)
    erased = await client.erase(user, dry_run=dry_run)
    if as_json:
        print_json(erased)
    else:
        say(f"{'This would erase' if dry_run else 'Erased'} {user}: {_counted(erased)}.")
