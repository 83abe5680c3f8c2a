"""Starting runs, following them and steering them."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any

import click

from perdure.cli.options import (
    ask_option,
    asynchronous,
    by_option,
    connected,
    input_options,
    json_option,
    open_client,
    read_inputs,
    timeout_option,
)
from perdure.cli.output import note, print_json, say

if TYPE_CHECKING:
    from perdure.starter.client import Client
    from perdure.starter.views import Run


def _start_options[Command: Callable[..., Any]](command: Command) -> Command:
    for option in (
        json_option,
        by_option,
        click.option("--user", metavar="USER", help="The end user whom the run serves."),
        click.option("--session", metavar="SESSION", help="Send the input `message` in this conversation."),
        click.option("--id", metavar="ID", help="The run's id. The same id twice gives the same run."),
        input_options,
        click.argument("flow"),
    ):
        command = option(command)
    return command


@asynccontextmanager
async def _started(
    flow: str, pairs: tuple[str, ...], input_file: str | None, about: dict[str, Any], *, follows: bool
) -> AsyncIterator[tuple[Client, Run]]:
    """Refuses all that can be refused before any service starts."""
    from perdure.cli.deployed import may_be_deployed, note_if_not_the_file
    from perdure.config import load_config
    from perdure.flows import load_flow

    config = load_config()
    config.environment  # noqa: B018
    program = None if may_be_deployed(flow) else load_flow(flow, config)
    inputs = {} if program is None else read_inputs(program.flow, pairs, input_file)

    from perdure.flows.chatting import can_chat
    from perdure.starter.choosing import choose
    from perdure.starter.starting import check_name

    for what, name in about.items():
        check_name(f"--{what}", name)
    if follows and program is not None:
        from perdure.cli.small_model import prepare_model

        prepare_model(program, config)
    async with open_client() as client:
        chosen = await choose(client.connection, program or flow, key=about["session"] or about["id"])
        if program is None:
            inputs = read_inputs(chosen.asked.flow, pairs, input_file)
            note_if_not_the_file(flow, chosen.asked, config)
        if chosen.instead_of:
            note(f"An alert on {flow} is open, so its fallback {chosen.program.flow.name} runs instead.")
        if about["session"] is not None and can_chat(chosen.asked.flow):
            from perdure.cli.chatting import taking_turn

            async with taking_turn(client, program or flow, inputs, about) as started:
                yield client, started
        else:
            yield client, await client.start(chosen, inputs, **about)


@click.command()
@_start_options
@ask_option
@timeout_option
@asynchronous
async def run(
    flow: str,
    pairs: tuple[str, ...],
    input_file: str | None,
    as_json: bool,
    no_ask: bool,
    timeout: float | None,
    **about: str | None,
) -> int:
    """Start a flow and follow it live.

    FLOW is a file, the name of a deployed flow, or else the name of a file in workflows/. The command returns when
    the run ends or needs a person; on a terminal it asks you. Ctrl-C detaches and leaves the run alive.
    """
    async with _started(flow, pairs, input_file, about, follows=True) as (client, started):
        from perdure.cli.following import follow

        return await follow(client, started.id, as_json=as_json, by=about["by"], no_ask=no_ask, timeout=timeout)


@click.command()
@_start_options
@asynchronous
async def start(flow: str, pairs: tuple[str, ...], input_file: str | None, as_json: bool, **about: str | None) -> int:
    """Start a flow and print the run's id at once."""
    async with _started(flow, pairs, input_file, about, follows=False) as (client, started):
        from perdure.cli.report import advise_unserved
        from perdure.cli.screen import Screen

        print_json(started) if as_json else say(started.id)
        if not await client.workers():
            advise_unserved(Screen.for_progress(), client, started)
    return int(started.status in ("failed", "cancelled"))


@click.command()
@click.argument("run")
@timeout_option
@by_option
@ask_option
@json_option
@connected
async def wait(client: Client, run: str, **options: Any) -> int:
    """Follow a run until it ends or needs a person."""
    from perdure.cli.following import follow

    return await follow(client, run, **options)


@click.command()
@click.argument("run")
@timeout_option
@by_option
@ask_option
@json_option
@connected
async def retry(client: Client, run: str, **options: Any) -> int:
    """Go on with a failed run, reusing all that finished."""
    from perdure.cli.following import follow

    await client.retry(run, by=options["by"])
    return await follow(client, run, **options)


@click.command()
@click.argument("run")
@timeout_option
@by_option
@ask_option
@json_option
@connected
async def cancel(client: Client, run: str, **options: Any) -> int:
    """Stop a run: writes under way finish, and are then undone."""
    from perdure.cli.following import follow

    await client.cancel(run, by=options["by"])
    if not client.connection.stack and not await client.workers():
        await _report_order(client, run, "stop", options["as_json"])
        return 0
    return await follow(client, run, cancelling=True, **options)


async def _report_order(client: Client, run: str, order: str, as_json: bool) -> None:
    from perdure.cli.words import command

    if as_json:
        print_json(await client.get(run))
    elif await client.workers():
        say(f"Run {run} is told to {order}.")
    else:
        needs = f"`{command('wait', run)}`" if client.connection.stack else "`perdure worker`"
        say(f"Run {run} will {order} when a worker takes it up, as with {needs}.")


@click.command()
@click.argument("run")
@by_option
@json_option
@connected
async def pause(client: Client, run: str, by: str | None, as_json: bool) -> None:
    """Begin no more steps of a run until it is resumed."""
    await client.pause(run, by=by)
    await _report_order(client, run, "pause", as_json)


@click.command()
@click.argument("run")
@by_option
@json_option
@connected
async def resume(client: Client, run: str, by: str | None, as_json: bool) -> None:
    """Let a paused run go on."""
    await client.resume(run, by=by)
    await _report_order(client, run, "resume", as_json)
