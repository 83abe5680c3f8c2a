"""Reading and changing what flows remember."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from perdure.cli.options import connected, json_option
from perdure.cli.output import print_json, say, table
from perdure.errors import PerdureError

if TYPE_CHECKING:
    from perdure.starter.client import Client


def _login() -> str:
    from perdure.starter.starting import whoami

    return whoami()


def _place[Command: Callable[..., Any]](command: Command) -> Command:
    for option in (
        click.option("--session", metavar="SESSION", help="The session, for the scope `session`."),
        click.option("--scope", default="user", show_default=True, help="user, session, project or a name."),
        click.option("--user", metavar="USER", default=_login, help="Whose. The default is your login name."),
    ):
        command = option(command)
    return command


@click.group()
def memory() -> None:
    """Read and change what flows remember."""


@memory.command("search")
@click.argument("text", default="")
@click.option("--limit", type=click.IntRange(1), default=50, show_default=True, help="How many to show.")
@_place
@json_option
@connected
async def search(client: Client, text: str, as_json: bool, **place: Any) -> None:
    """List the facts that match TEXT, or the newest."""
    from perdure.core.plain import as_text

    facts = await client.memory.search(text, **place)
    print_json(facts) if as_json else table(("key", "value"), [(fact.key, as_text(fact.value)) for fact in facts])


@memory.command("get")
@click.argument("key")
@_place
@connected
async def get(client: Client, key: str, **place: Any) -> None:
    """Print a fact as JSON; null if there is none."""
    print_json(await client.memory.get(key, **place))


@memory.command("set")
@click.argument("key")
@click.argument("value")
@click.option("--parse", is_flag=True, help="Read VALUE as JSON. Otherwise it is text.")
@_place
@connected
async def set_(client: Client, key: str, value: str, parse: bool, **place: Any) -> None:
    """Keep a fact."""
    import json

    try:
        data = json.loads(value) if parse else value
    except ValueError as error:
        raise click.BadParameter(f"It is not JSON: {error}.", param_hint="VALUE") from None
    await client.memory.set(key, data, **place)


@memory.command("delete")
@click.argument("key")
@_place
@connected
async def delete(client: Client, key: str, **place: Any) -> None:
    """Forget a fact."""
    if not await client.memory.delete(key, **place):
        raise PerdureError("unknown_fact", f"There is no fact '{key}' in that scope.")
    say(f"Forgot '{key}'.")
