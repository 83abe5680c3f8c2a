"""Options and wrappers that commands share."""

from collections.abc import Callable, Coroutine, Sequence
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from perdure.cli.output import note

if TYPE_CHECKING:
    from pathlib import Path

    from perdure.core.flow import Flow
    from perdure.starter.client import Client

AsyncCommand = Callable[..., Coroutine[Any, Any, int | None]]

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON value on stdout.")
by_option = click.option("--by", metavar="NAME", help="Who does this. The default is your login name.")
ask_option = click.option("--no-ask", is_flag=True, help="Return when a person is needed, even on a terminal.")


def _seconds(context: click.Context, option: click.Parameter, written: str | None) -> float | None:
    if written is None:
        return None
    from perdure.core.durations import parse_duration

    try:
        return parse_duration(f"{written}s" if written.replace(".", "", 1).isdigit() else written)
    except ValueError as error:
        raise click.BadParameter(f"{error}.") from None


timeout_option = click.option(
    "--timeout", metavar="DURATION", callback=_seconds, help="Stop following after 30s, 5m or the like."
)


def input_options[Command: Callable[..., Any]](command: Command) -> Command:
    """Gives the command `pairs` and `input_file`, for `read_inputs`."""
    command = click.option("--input-file", metavar="FILE", help="A JSON object of inputs; --input overrides it.")(
        command
    )
    return click.option(
        "--input", "-i", "pairs", multiple=True, metavar="NAME=VALUE", help="An input, read as its declared type."
    )(command)


def read_inputs(flow: Flow, pairs: Sequence[str], input_file: str | None) -> dict[str, Any]:
    """The flow's inputs, checked."""
    from perdure.flows.inputs import check_inputs, parse_assignments, read_input_file

    inputs = {} if input_file is None else read_input_file(input_file)
    return check_inputs(flow, assigned(inputs, pairs, parse_assignments(pairs, flow.input_schema)))


def assigned(base: Any, pairs: Sequence[str], parsed: dict[str, Any]) -> dict[str, Any]:
    """`base` with the parsed pairs laid over it: `a.b=1` keeps the other fields of `a`, and `a={…}` replaces it."""
    names = [pair.partition("=")[0].strip() for pair in pairs]
    merged = dict(base) if isinstance(base, dict) else {}
    for key, value in parsed.items():
        inner = [name.removeprefix(f"{key}.") for name in names if name.startswith(f"{key}.")]
        merged[key] = value if key in names else assigned(merged.get(key), inner, value)
    return merged


def open_client(folder: Path | None = None) -> Client:
    """A client for the current folder's project. Nothing starts until its `async with`."""
    from perdure.cli.logs import route_logs
    from perdure.starter.client import Client

    route_logs()
    return Client(folder, notice=note)


def asynchronous(command: AsyncCommand) -> Callable[..., int | None]:
    """Lets a command be `async def`."""

    @wraps(command)
    def run(*arguments: Any, **options: Any) -> int | None:
        # Not uvloop, which would leave the terminal in non-blocking mode.
        import asyncio

        return asyncio.run(command(*arguments, **options))

    return run


def connected(command: AsyncCommand) -> Callable[..., int | None]:
    """Lets a command be `async def`, with an open client as its first argument."""

    @wraps(command)
    async def run(**options: Any) -> int | None:
        async with open_client() as client:
            return await command(client, **options)

    return asynchronous(run)
