"""Exporting the audit trail."""

import sys
from datetime import datetime

import click

from perdure.cli.options import asynchronous, json_option, open_client
from perdure.cli.output import print_json, say, table
from perdure.cli.times import MOMENT, local


@click.command()
@click.argument("run", required=False)
@click.option("--since", type=MOMENT, help="From this time on: 2030-01-31, 2030-01-31T09:00+01:00, or 7d for ago.")
@click.option("--until", type=MOMENT, help="Up to this time.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV that is safe to open in a spreadsheet.")
@json_option
@asynchronous
async def audit(run: str | None, since: datetime | None, until: datetime | None, as_csv: bool, as_json: bool) -> None:
    """Show who did what, in one run or in all."""
    from perdure.starter import audit as trail

    if as_csv and as_json:
        raise click.UsageError("Give either --csv or --json.")
    async with open_client() as client:
        entries = await client.audit(run, since=since, until=until)
    if as_json:
        print_json(entries)
    elif as_csv and sys.stdout.isatty():
        say(trail.as_csv(entries).decode("utf-8-sig").rstrip())
    elif as_csv:
        sys.stdout.buffer.write(trail.as_csv(entries))
    elif entries:
        rows = [[local(e.at), e.run, e.action, e.by or "", e.request or e.node or "", e.gist()] for e in entries]
        table(["time", "run", "action", "by", "request", "what"], rows)
    else:
        say("The trail has no entry in that time.")
