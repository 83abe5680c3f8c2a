"""Removing old runs."""

from datetime import timedelta
from typing import TYPE_CHECKING, Any

import click

from perdure.cli.options import connected, json_option
from perdure.cli.output import print_json, say
from perdure.cli.times import AGE

if TYPE_CHECKING:
    from perdure.starter.client import Client


@click.command()
@click.option("--older-than", type=AGE, default="90d", show_default=True, help="How long ago a run must have ended.")
@click.option("--flow", metavar="NAME", help="Only the runs of this flow.")
@click.option("--audit-file", metavar="FILE", help="First add the runs' audit trail to this file, as JSON Lines.")
@click.option("--dry-run", is_flag=True, help="List the runs, and remove nothing.")
@json_option
@connected
async def prune(client: Client, older_than: timedelta, as_json: bool, **options: Any) -> None:
    """Remove old finished runs, with their audit trail."""
    pruned = await client.prune(older_than, **options)
    count = f"{len(pruned.runs):,} run{'s' * (len(pruned.runs) != 1)}"
    if as_json:
        print_json(pruned)
    elif pruned.dry_run:
        say("\n".join([*pruned.runs, f"This would remove {count}. --audit-file keeps their audit trail."]))
    else:
        say(f"Removed {count} and {pruned.value_bytes:,} bytes of large values.")
