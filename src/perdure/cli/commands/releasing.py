"""Deploying a flow, and choosing the version that its runs use."""

from contextlib import AsyncExitStack
from typing import TYPE_CHECKING, Any

import click

from perdure.cli.options import asynchronous, by_option, connected, json_option, open_client
from perdure.cli.output import note, print_json, say
from perdure.errors import PerdureError

if TYPE_CHECKING:
    from perdure.releases.views import Change
    from perdure.starter.client import Client

reason_option = click.option("--reason", metavar="TEXT", help="Why; kept in the flow's history.")


def _tell(change: Change, as_json: bool) -> None:
    from perdure.cli.releases import print_outcome

    print_json(change) if as_json else print_outcome(change)


@click.command()
@click.argument("flow")
@click.option("--canary", type=click.IntRange(1, 100), metavar="PERCENT", help="Give it only this share of new runs.")
@click.option("--accept", is_flag=True, help="Deploy it even if the gate refuses, and record who did.")
@reason_option
@click.option("--live", is_flag=True, help="Ask the real models where a prompt has changed. Writes are never made.")
@click.option("--runs", type=click.IntRange(1, 100_000), default=200, metavar="N", help="Replay so many runs (200).")
@click.option("--dry-run", is_flag=True, help="Only say what the gate finds.")
@click.option("--min-runs", type=click.IntRange(3, 500), default=20, metavar="N", help="Judge a canary from (20).")
@by_option
@json_option
@asynchronous
async def deploy(flow: str, min_runs: int, as_json: bool, **options: Any) -> int:
    """Release a flow, if its cases and recent runs allow it.

    FLOW is a file, or the name of one in workflows/. From then on, the flow's name means the deployed version.
    Deploying a canary again sets its share.
    """
    from perdure.releases.views import Watch

    client = open_client()
    client.load(flow)
    async with client:
        change = await client.releases.deploy(flow, watch=Watch(min_runs=min_runs), **options)
        _tell(change, as_json)
        if change.action == "canary" and not await client.workers():
            note("The canary is watched only while a worker is up, as with `perdure up`.")
    return int(change.report is not None and change.report.verdict == "refused" and not change.accepted)


@click.command()
@click.argument("name")
@by_option
@json_option
@connected
async def promote(client: Client, name: str, by: str | None, as_json: bool) -> None:
    """Make a flow's canary its current version."""
    _tell(await client.releases.promote(name, by=by), as_json)


@click.command()
@click.argument("name")
@click.option("--to", metavar="VERSION", help="Go back as far as this version.")
@reason_option
@by_option
@json_option
@connected
async def rollback(client: Client, name: str, as_json: bool, **options: Any) -> None:
    """Drop a flow's canary, or else go back one version."""
    _tell(await client.releases.rollback(name, **options), as_json)


@click.command()
@click.argument("name", required=False)
@click.option("--report", type=int, metavar="CHANGE", help="Show what the gate said at this change.")
@json_option
@connected
async def versions(client: Client, name: str | None, report: int | None, as_json: bool) -> None:
    """List deployed flows, or one flow's versions and history."""
    from perdure.cli.releases import print_release, print_releases, print_report

    if name is None and report is not None:
        raise click.UsageError("--report needs the flow's NAME.")
    if name is None:
        (print_json if as_json else print_releases)(await client.releases.all())
    elif report is None:
        (print_json if as_json else print_release)(await client.releases.get(name))
    else:
        (print_json if as_json else print_report)(await client.releases.report(name, report))


@click.command()
@click.argument("runs", nargs=-1, required=True, metavar="RUN...")
@click.option("--to", metavar="VERSION", help="A deployed version. The default is the current one.")
@by_option
@json_option
@connected
async def move(client: Client, runs: tuple[str, ...], to: str | None, by: str | None, as_json: bool) -> int:
    """Move waiting runs to a newer version, if they replay there."""
    moved, refused = [], {}
    async with AsyncExitStack() as stack:
        if client.connection.stack and not await client.workers():
            from perdure.worker.worker import Worker

            await stack.enter_async_context(Worker(client))
        for run in runs:
            try:
                moved.append(now := await client.releases.move(run, to, by=by))
            except PerdureError as error:
                refused[run] = error.message
                note(error.message)
            else:
                if not as_json:
                    say(f"Run {now.id} is on version {now.version}.")
    if as_json:
        print_json({"moved": moved, "refused": refused})
    return int(bool(refused))
