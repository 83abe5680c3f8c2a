"""Incidents that alert rules opened."""

from typing import TYPE_CHECKING

import click

from perdure.cli.options import by_option, connected, json_option
from perdure.cli.output import print_json, say, table
from perdure.cli.times import local

if TYPE_CHECKING:
    from perdure.starter.client import Client


@click.group()
def alerts() -> None:
    """List and resolve the incidents that alert rules opened."""


@alerts.command("list")
@json_option
@connected
async def list_incidents(client: Client, as_json: bool) -> None:
    """Show the open incidents, and then the latest."""
    from perdure.monitoring.alerts import latest

    found = await latest(client.connection)
    if as_json:
        print_json(found)
    elif not found:
        say("There has been no incident." if client.config.alerts else "perdure.toml has no [alerts] rules.")
    else:
        rows = []
        for one in found:
            state = f"open, new runs go to {one.fallback}" if one.fallback else "open"
            state = f"closed {local(one.closed_at)}" if one.closed_at else state
            rows.append([one.rule, one.flow, one.tier, f"{one.failed} of {one.runs}", local(one.opened_at), state])
        table(["rule", "flow", "tier", "failed", "opened", "state"], rows)


@alerts.command()
@click.argument("rule")
@by_option
@json_option
@connected
async def resolve(client: Client, rule: str, by: str | None, as_json: bool) -> None:
    """Close a rule's open incident, and end its fallback."""
    from perdure.monitoring import alerts
    from perdure.starter.starting import whoami

    incident = await alerts.resolve(client.connection, rule, by or whoami())
    if as_json:
        print_json(incident)
    else:
        say(f"Resolved {rule}." + f" New runs go to {incident.flow} again." * bool(incident.fallback))
