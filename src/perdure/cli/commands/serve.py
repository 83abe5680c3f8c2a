"""Serving the HTTP API and the studio."""

from typing import TYPE_CHECKING

import click

from perdure.cli.options import connected
from perdure.cli.output import note, say

if TYPE_CHECKING:
    from perdure.starter.client import Client

url_option = click.option(
    "--url", envvar="PERDURE_URL", metavar="URL", help="The address that people open, if a proxy stands in front."
)


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=8400, show_default=True, help="0 takes a free one.")
@url_option
@connected
async def serve(client: Client, host: str, port: int, url: str | None) -> None:
    """Serve the HTTP API and the studio. Workers run apart."""
    import asyncio
    import signal

    from perdure.cli.logs import keep_service_log
    from perdure.server.serving import listen, serving

    keep_service_log(client.config)
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    with listen(host, port) as listener:
        async with serving(client, listener, url) as address:
            # No link is printed, since a server's output goes to logs.
            say(f"Studio: {address}/")
            note(f"To sign in: perdure token create NAME --role admin --url {address}")
            await stop.wait()
