"""Starting and stopping the services, and workers."""

import os
from typing import TYPE_CHECKING, Any

import click

from perdure.cli.options import connected, json_option, open_client
from perdure.cli.output import note, print_json, say

if TYPE_CHECKING:
    from perdure.starter.client import Client


def _addresses(client: Client) -> dict[str, Any]:
    from perdure.cli.words import database_place

    stack, dsn = client.connection.stack, os.environ.get("PERDURE_DATABASE_URL")
    services = {service.name: service for service in stack.status()} if stack else {}
    return {
        "temporal": client.connection.temporal.service_client.config.target_host,
        "temporal_ui": services["temporal"].ui_url if stack else None,
        "postgres": database_place(dsn) if dsn else services["postgres"].address,
        "project": str(client.config.root),
        "task_queue": client.task_queue,
    }


def _announce(client: Client, as_json: bool, studio: str | None, **more: Any) -> None:
    from perdure.cli.screen import Screen
    from perdure.cli.small_model import CAVEAT
    from perdure.providers.endpoints import has_default_model

    found = _addresses(client) | more
    if as_json:
        print_json(found | {"studio": studio})
    else:
        for name, value in found.items():
            if value:
                say(f"  {name.replace('_', ' ').capitalize().replace(' ui', ' UI'):11}  {value}")
        if studio:
            say(f"Studio: {studio}")
    if client.connection.stack and not has_default_model(client.config):
        Screen.for_progress().prose(CAVEAT, "dim")


async def _check_settings(client: Client) -> None:
    from perdure.monitoring.alerts import check_rules

    client.config.environment  # noqa: B018
    await check_rules(client.connection)


async def _serve(client: Client) -> None:
    from perdure.cli.logs import keep_service_log
    from perdure.worker.worker import serve

    keep_service_log(client.config)
    note(f"Serving {client.task_queue}. Ctrl-C stops the worker once its calls finish.")
    await serve(client)
    note("The worker has stopped.")


async def _owner_link(client: Client, url: str) -> str:
    """Whoever can run this command can read the database, so the link may do everything."""
    from perdure.starter.starting import whoami
    from perdure.starter.tokens import LINK_LIFE, Tokens, sign_in_url

    return sign_in_url(url, await Tokens(client.connection).create(whoami(), ["admin"], life=LINK_LIFE, kind="link"))


@click.command()
@click.option("--detach", "-d", is_flag=True, help="Leave it in the background, until `perdure down`.")
@click.option("--port", type=click.IntRange(0, 65535), help="The studio's. The default is 8400, or else a free one.")
@click.option("--no-link", is_flag=True, help="Print no sign-in link, for output that goes to a log.")
@json_option
@connected
async def up(client: Client, detach: bool, port: int | None, no_link: bool, as_json: bool) -> None:
    """Start the services, a worker and the studio."""
    from perdure.cli import serving

    async def announce(url: str | None, **more: Any) -> None:
        _announce(client, as_json, url if no_link or url is None else await _owner_link(client, url), **more)

    await _check_settings(client)
    if detach:
        log, running = serving.log_file(), serving.serving_project(client.task_queue)
        if running is None:
            await serving.start_worker(client, "up", log, "--no-link", *([] if port is None else [f"--port={port}"]))
        if served := running or serving.serving_project(client.task_queue):
            await announce(served.url, worker_pid=served.process.pid, worker_log=str(log))
        note(f"A worker {'already ' * bool(running)}serves this project. `perdure down` stops it and the services.")
        return
    from perdure.server import serving as http

    with http.listen_locally(port) as listener:
        async with http.serving(client, listener) as url:
            with serving.recorded(client.config.root, client.task_queue, url):
                await announce(url)
                await _serve(client)


@click.command()
@json_option
def down(as_json: bool) -> None:
    """Stop the services and the workers of `up`. All data stays."""
    from perdure.cli.serving import stop_all
    from perdure.stack import Stack

    stack, workers = Stack(notice=note), stop_all()
    running = [service.name for service in stack.status() if service.running]
    stack.stop()
    if as_json:
        print_json({"services": running, "workers": [worker.process.pid for worker in workers]})
    elif running:
        say(f"Stopped {', '.join(running)}. Their data stays in {stack.home}")
    else:
        say("No service was running.")


@click.command()
def worker() -> None:
    """Run this project's flows until stopped. Start any number."""
    import uvloop

    async def work() -> None:
        async with open_client() as client:
            await _check_settings(client)
            await _serve(client)

    uvloop.run(work())
