"""Tokens for the HTTP API, and links that sign in to the studio."""

from datetime import timedelta
from typing import TYPE_CHECKING

import click

from perdure.cli.options import connected, json_option
from perdure.cli.output import note, print_json, say
from perdure.cli.times import AGE

if TYPE_CHECKING:
    from perdure.starter.client import Client

url_option = click.option("--url", envvar="PERDURE_URL", metavar="URL", help="The studio's address, for the link.")


async def _link(client: Client, name: str, url: str | None) -> str:
    from perdure.cli.serving import serving_project
    from perdure.starter.tokens import Tokens, sign_in_url

    served = serving_project(client.task_queue)
    return sign_in_url(
        url or (served and served.url) or "http://127.0.0.1:8400", await Tokens(client.connection).link(name)
    )


@click.group()
def token() -> None:
    """Let people and programs use the API and the studio."""


@token.command()
@click.argument("name")
@click.option("--role", "roles", multiple=True, metavar="ROLE", help="view, start, approve, edit or admin. Repeat it.")
@click.option("--expires", type=AGE, help="How long it lasts, such as 90d. The default is for good.")
@url_option
@json_option
@connected
async def create(
    client: Client, name: str, roles: tuple[str, ...], expires: timedelta | None, url: str | None, as_json: bool
) -> None:
    """Make a token, and print it this once. NAME is who approves and starts with it."""
    from perdure.starter.tokens import Tokens

    issued = await Tokens(client.connection).create(name, ",".join(roles or ["view"]).split(","), life=expires)
    address = await _link(client, name, url)
    if as_json:
        print_json(issued.model_dump(mode="json") | {"link": address})
    else:
        say(issued.secret)
        note(f"{name} may {', '.join(issued.roles)}. For an hour this link signs in to the studio:\n{address}")


@token.command()
@click.argument("name")
@url_option
@json_option
@connected
async def link(client: Client, name: str, url: str | None, as_json: bool) -> None:
    """Print a link that signs a token's holder in. It works for an hour."""
    address = await _link(client, name, url)
    if as_json:
        print_json({"link": address})
    else:
        say(address)


@token.command("list")
@json_option
@connected
async def list_tokens(client: Client, as_json: bool) -> None:
    """Show who has access."""
    from perdure.starter.tokens import Tokens

    holders = await Tokens(client.connection).all()
    if as_json:
        print_json(holders)
        return
    width = max((len(holder.name) for holder in holders), default=0)
    for holder in holders:
        until = f" until {holder.expires_at:%Y-%m-%d %H:%M} UTC" if holder.expires_at else ""
        say(f"{holder.name:{width}}  {', '.join(holder.roles)}  ({holder.kind}{until})")
    if not holders:
        note("Nobody has access. `perdure token create NAME --role admin` gives it.")


@token.command()
@click.argument("name")
@json_option
@connected
async def revoke(client: Client, name: str, as_json: bool) -> None:
    """End a name's token, links and browser sessions at once."""
    from perdure.starter.tokens import Tokens

    await Tokens(client.connection).revoke(name)
    if as_json:
        print_json({"revoked": name})
    else:
        say(f"Revoked {name}.")
