"""Looking at stored runs."""

from typing import TYPE_CHECKING, Any

import click

from perdure.cli.options import connected, json_option
from perdure.cli.output import note, print_json, table

if TYPE_CHECKING:
    from perdure.starter.client import Client


@click.command()
@click.argument("run")
@click.option("--step", metavar="ID", help="Show one step's whole result and its calls.")
@json_option
@connected
async def show(client: Client, run: str, step: str | None, as_json: bool) -> None:
    """Show a run's steps, requests, warnings and outputs."""
    from perdure.cli.stored import show_run, show_step

    found = await client.get(run)
    if step is not None:
        await show_step(client, found, step, as_json=as_json)
    elif as_json:
        print_json(found)
    else:
        await show_run(client, found)


@click.command()
@click.option("--flow", metavar="NAME", help="Only this flow's runs.")
@click.option("--status", type=click.Choice(["running", "waiting", "completed", "failed", "cancelled"]))
@click.option("--limit", type=click.IntRange(1, 10_000), default=50, show_default=True, metavar="N")
@click.option("--before", metavar="RUN", help="Only runs older than this one.")
@json_option
@connected
async def runs(client: Client, as_json: bool, **filters: Any) -> None:
    """List this project's runs, the newest first."""
    from perdure.cli.report import status_of
    from perdure.cli.words import brief, relative

    found = await client.runs(**filters)
    if as_json:
        print_json(found)
        return
    if not found:
        note("No runs. `perdure run FLOW` starts one.")
        return
    rows = []
    for run in found:
        latest = run.error.message if run.error else run.waiting[0].title if run.waiting else run.outputs or ""
        rows.append([run.id, run.flow, status_of(run), relative(run.started_at), brief(latest)])
    table(["run", "flow", "status", "started", "latest"], rows)
    if len(found) == filters["limit"]:
        note(f"For older runs, add --before {found[-1].id}")
