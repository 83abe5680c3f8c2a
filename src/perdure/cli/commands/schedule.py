"""Starting flows at set times."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

import click

from perdure.cli.options import asynchronous, by_option, connected, input_options, json_option, open_client, read_inputs
from perdure.cli.output import note, print_json, say, table
from perdure.cli.times import MOMENT, local

if TYPE_CHECKING:
    from perdure.starter.client import Client
    from perdure.starter.schedules import Scheduled

_name = click.argument("name")


@click.group()
def schedule() -> None:
    """Start flows at set times."""


@schedule.command("set")
@_name
@click.argument("flow")
@click.option("--cron", metavar="LINE", help="When, as in '0 7 * * MON-FRI'.")
@click.option("--every", metavar="DURATION", help="How often, as in 15m.")
@click.option("--timezone", metavar="ZONE", help="The zone of --cron, as in Europe/Paris. The default is UTC.")
@click.option(
    "--overlap",
    type=click.Choice(["skip", "queue_one", "queue", "cancel", "allow"]),
    help="What a start does while the run before is open. The default is skip.",
)
@click.option("--catch-up", metavar="DURATION", help="How late a start may be. The default is under one period.")
@click.option("--session", metavar="NAME", help="The session of its runs.")
@click.option("--user", metavar="NAME", help="The user of its runs.")
@input_options
@by_option
@json_option
@asynchronous
async def set_(
    name: str, pairs: tuple[str, ...], input_file: str | None, by: str | None, as_json: bool, **settings: Any
) -> None:
    """Create a schedule, or change it."""
    from perdure.starter.timetable import parse_schedule

    client = open_client()
    inputs = read_inputs(client.load(settings["flow"]).flow, pairs, input_file)
    given = {key: value for key, value in settings.items() if value is not None}
    wanted = parse_schedule({**given, "inputs": inputs}, f"Schedule '{name}'")
    async with client:
        await _show(client, await client.schedules.set(name, wanted, by=by), as_json)


@schedule.command()
@click.argument("file", required=False)
@by_option
@json_option
@connected
async def apply(client: Client, file: str | None, by: str | None, as_json: bool) -> None:
    """Set the schedules that a file declares, by default workflows/schedules.toml."""
    await _list(client, await client.schedules.apply(file, by=by), as_json)


@schedule.command("list")
@json_option
@connected
async def list_(client: Client, as_json: bool) -> None:
    """List the schedules, with their next and last runs."""
    await _list(client, await client.schedules.all(), as_json)


@schedule.command()
@_name
@json_option
@connected
async def show(client: Client, name: str, as_json: bool) -> None:
    """Show a schedule and its last ten starts."""
    await _show(client, await client.schedules.get(name), as_json)


@schedule.command()
@_name
@by_option
@json_option
@connected
async def pause(client: Client, name: str, by: str | None, as_json: bool) -> None:
    """Start nothing until it is resumed."""
    await client.schedules.pause(name, by=by)
    await _show(client, await client.schedules.get(name), as_json)


@schedule.command()
@_name
@by_option
@json_option
@connected
async def resume(client: Client, name: str, by: str | None, as_json: bool) -> None:
    """Go on from the next time."""
    await client.schedules.resume(name, by=by)
    await _show(client, await client.schedules.get(name), as_json)


@schedule.command()
@_name
@json_option
@connected
async def trigger(client: Client, name: str, as_json: bool) -> None:
    """Start a run now."""
    await client.schedules.trigger(name)
    await _show(client, await client.schedules.get(name), as_json)


@schedule.command()
@_name
@click.option("--since", type=MOMENT, required=True, help="2030-01-31, 2030-01-31T09:00+01:00, or 7d for ago.")
@click.option("--until", type=MOMENT, help="The default is now.")
@json_option
@connected
async def backfill(client: Client, name: str, since: datetime, until: datetime | None, as_json: bool) -> None:
    """Run the times of a past range."""
    times = await client.schedules.backfill(name, since, until or datetime.now(UTC))
    if as_json:
        print_json([time.isoformat() for time in times])
    else:
        say("\n".join(f"Queued {local(time)}" for time in times) or "The schedule has no time in that range.")
    await _remind_of_worker(client)


@schedule.command()
@_name
@json_option
@connected
async def remove(client: Client, name: str, as_json: bool) -> None:
    """Remove a schedule. Its runs stay."""
    await client.schedules.remove(name)
    if as_json:
        print_json({"removed": name})
    else:
        say(f"Removed schedule '{name}'.")


async def _list(client: Client, listed: list[Scheduled], as_json: bool) -> None:
    if as_json:
        print_json(listed)
    elif not listed:
        say("There is no schedule. `perdure schedule set` or `perdure schedule apply` makes one.")
    else:
        table(["name", "flow", "when", "next", "last"], [_row(one) for one in listed])
        for last in (one.recent[0] for one in listed if one.recent and one.recent[0].error):
            say(f"{last.run}: {last.error}")
    if listed:
        await _remind_of_worker(client)


async def _show(client: Client, one: Scheduled, as_json: bool) -> None:
    if as_json:
        print_json(one)
    else:
        table(["name", "flow", "when", "next", "last"], [_row(one)])
        for start in one.recent:
            say(f"{start.run}  {start.status}  {start.error or ''}".rstrip())
        if one.missed or one.skipped:
            say(f"Not started: {one.missed} too late, {one.skipped} while the run before was open.")
    await _remind_of_worker(client)


def _row(one: Scheduled) -> list[str]:
    written = one.schedule.model_dump(mode="json", include={"cron", "every", "timezone"})
    when = f"{written['cron']} ({written['timezone']})" if written["cron"] else f"every {written['every']}"
    last = f"{one.recent[0].status} ({local(one.recent[0].scheduled_at)})" if one.recent else ""
    return [one.name, one.schedule.flow, when, "paused" if one.paused else "".join(map(local, one.next[:1])), last]


async def _remind_of_worker(client: Client) -> None:
    if not await client.workers():
        note("No worker is up, so scheduled runs will wait. Start one with `perdure up` or `perdure worker`.")
