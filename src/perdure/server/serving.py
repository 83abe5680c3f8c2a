"""Runs the app on a socket."""

import asyncio
import os
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress

import uvicorn
from yarl import URL

from perdure.errors import InvalidError, PerdureError
from perdure.server.app import create_app
from perdure.starter.client import Client

USUAL_PORT = 8400
DRAIN_SECONDS = 10


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Signals are for the program, which may have a worker to drain as well."""
        yield


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise PerdureError("no_port", f"Can't listen on {host} port {port}: {cause}. Try another --port.") from None
    # asyncio does this only for its own sockets. Without it, each answer waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def listen_locally(port: int | None) -> socket.socket:
    if port is None:
        with suppress(PerdureError):
            return listen("127.0.0.1", USUAL_PORT)
    return listen("127.0.0.1", port or 0)


def public_url(listener: socket.socket, given: str | None = None) -> str:
    if given is None:
        host, port = listener.getsockname()[:2]
        return str(URL.build(scheme="http", host={"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host), port=port))
    try:
        url = URL(given)
        if url.scheme in ("http", "https") and url.path == "/":
            return str(url.origin())
    except ValueError:
        pass
    raise InvalidError("invalid_settings", "The URL must be like https://flows.example.com, with no path.")


@asynccontextmanager
async def serving(client: Client, listener: socket.socket, url: str | None = None) -> AsyncIterator[str]:
    """Serves for as long as the block lasts, and gives the address that people open."""
    url = public_url(listener, url)
    app = create_app(client, url)
    settings = uvicorn.Config(
        app, log_config=None, access_log=False, server_header=False, ws="none", timeout_graceful_shutdown=DRAIN_SECONDS
    )
    server = _Server(settings)
    running = asyncio.create_task(server.serve([listener]))
    try:
        yield url
    finally:
        server.should_exit = True
        app.state.streams.close()
        await running
        if metrics := app.state.site.metrics:
            await asyncio.to_thread(metrics.close)
