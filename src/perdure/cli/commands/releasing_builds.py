"""Rolling out a new build of the workers' code."""

from typing import TYPE_CHECKING, Any

import click

from perdure.cli.options import by_option, connected, json_option
from perdure.cli.output import print_json, say

if TYPE_CHECKING:
    from perdure.releases.views import Build
    from perdure.starter.client import Client

accept_option = click.option("--accept", is_flag=True, help="Do it without the check.")


def _show(found: list[Build], as_json: bool) -> None:
    from perdure.cli.releases import print_builds

    print_json(found) if as_json else print_builds(found)


@click.group()
def builds() -> None:
    """Check new worker code, and send runs to it.

    A worker that is started with PERDURE_BUILD=NAME belongs to that build. A run stays on the build that began it.
    """


@builds.command("list")
@json_option
@connected
async def list_builds(client: Client, as_json: bool) -> None:
    """Show each build's share of new runs, and its open runs."""
    _show(await client.builds.all(), as_json)


@builds.command("check")
@click.argument("build", required=False)
@json_option
@connected
async def check_build(client: Client, build: str | None, as_json: bool) -> int:
    """Replay the open runs on the code here, or on a build's workers."""
    from perdure.cli.releases import print_code_report

    report = await client.builds.check(build)
    print_json(report) if as_json else print_code_report(report)
    return int(not report.ok)


@builds.command("ramp")
@click.argument("build")
@click.argument("percent", type=click.IntRange(0, 100))
@accept_option
@by_option
@json_option
@connected
async def ramp_build(client: Client, build: str, percent: int, as_json: bool, **options: Any) -> None:
    """Check a build, and send it a share of new runs. 0 ends that."""
    _show(await client.builds.ramp(build, percent, **options), as_json)


@builds.command("promote")
@click.argument("build")
@accept_option
@by_option
@json_option
@connected
async def promote_build(client: Client, build: str, as_json: bool, **options: Any) -> None:
    """Check a build, and send it all new runs."""
    _show(await client.builds.promote(build, **options), as_json)


@builds.command("drain")
@click.argument("build")
@by_option
@json_option
@connected
async def drain_build(client: Client, build: str, by: str | None, as_json: bool) -> None:
    """Check the current build, and hand it an old build's open runs."""
    from perdure.cli.words import counted

    runs = await client.builds.drain(build, by=by)
    if as_json:
        print_json(runs)
    else:
        say(f"The current build took over {counted(len(runs), 'run')}. Stop the workers of {build} once it is idle.")
