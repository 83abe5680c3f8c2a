"""The inbox, decisions and outside events."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from perdure.cli.options import by_option, connected, json_option
from perdure.cli.output import note, print_json, say, table

if TYPE_CHECKING:
    from perdure.starter.client import Client
    from perdure.starter.views import Receipt, Request


def _decision_options[Command: Callable[..., Any]](command: Command) -> Command:
    for option in (
        json_option,
        click.option(
            "--revision", type=click.IntRange(0), metavar="N", help="Count only if the data is at revision N."
        ),
        click.option("--comment", metavar="TEXT", help="Kept with the decision, and readable by the flow."),
        by_option,
    ):
        command = option(command)
    return command


async def _report(client: Client, receipt: Receipt, what: str, as_json: bool) -> int:
    from perdure.cli.answers import explain

    if as_json:
        print_json(receipt)
    (note if as_json or receipt.status == "refused" else say)(await explain(client, receipt, what))
    return int(receipt.status == "refused")


async def _decide(
    client: Client, run: str, request: Request | str | None, decision: str, data: Any, as_json: bool, **said: Any
) -> int:
    from perdure.cli.words import brief
    from perdure.core.requests import merge

    receipt = await client.decide(run, decision, request, data=data, **said)
    what = f"{receipt.request} {decision}"
    if request is not None and not isinstance(request, str):
        data = merge(request.data, data or {}) if decision == "approved" else data
        what += "" if data in (None, {}) else f" ({brief(data)})"
    return await _report(client, receipt, what, as_json)


@click.command()
@click.argument("run", required=False)
@click.option("--limit", type=click.IntRange(1, 10_000), default=50, show_default=True, metavar="N")
@json_option
@connected
async def approvals(client: Client, run: str | None, limit: int, as_json: bool) -> None:
    """List what runs need from people, the oldest first.

    With RUN, or when there are only a few, each is shown in full, with the commands that decide it.
    """
    from perdure.cli.cards import commands_for, show_request
    from perdure.cli.report import MOST_REQUESTS
    from perdure.cli.screen import Screen
    from perdure.cli.words import relative

    found = await client.requests(limit=limit) if run is None else (await client.get(run)).waiting[:limit]
    if as_json:
        print_json(found)
    elif not found:
        note("Nothing waits for a person.")
    elif run is None and len(found) > MOST_REQUESTS:
        rows = [[one.run, one.id, one.kind, relative(one.opened_at), one.title] for one in found]
        table(["run", "request", "kind", "opened", "title"], rows)
        note("`perdure approvals RUN` shows a run's requests in full.")
    else:
        screen = Screen.for_results()
        for request in found:
            show_request(screen, request)
            for line in commands_for(request):
                screen.line("  ", (line, "cyan"))
            screen.line()
    if len(found) == limit:
        note("There may be more. Raise --limit to see them.")


@click.command()
@click.argument("run")
@click.argument("request", required=False)
@click.option("--set", "pairs", multiple=True, metavar="NAME=VALUE", help="Edit a field of the data first.")
@_decision_options
@connected
async def approve(client: Client, run: str, request: str | None, pairs: tuple[str, ...], **said: Any) -> int:
    """Approve a request.

    REQUEST can be left out when only one is open.
    """
    from perdure.cli.answers import choose, edits
    from perdure.flows.inputs import parse_assignments

    found = choose(await client.get(run), request, "approved")
    data = edits(found, pairs) if found else parse_assignments(pairs, {})
    return await _decide(client, run, found or request, "approved", data, **said)


@click.command()
@click.argument("run")
@click.argument("request", required=False)
@_decision_options
@connected
async def reject(client: Client, run: str, request: str | None, **said: Any) -> int:
    """Reject a request.

    REQUEST can be left out when only one is open.
    """
    from perdure.cli.answers import choose

    found = choose(await client.get(run), request, "rejected")
    return await _decide(client, run, found or request, "rejected", None, **said)


@click.command()
@click.argument("run")
@click.argument("words", nargs=-1, required=True, metavar="[REQUEST] VALUE")
@click.option("--result", metavar="JSON", help="With 'done': what the write returned.")
@click.option("--set", "pairs", multiple=True, metavar="NAME=VALUE", help="With 'raised': a new limit.")
@_decision_options
@connected
async def answer(
    client: Client, run: str, words: tuple[str, ...], result: str | None, pairs: tuple[str, ...], **said: Any
) -> int:
    """Answer a question, or settle a write or a budget.

    \b
    An ask:                       its answer, read as the declared type
    A confirmation:               yes | no
    A write of unknown outcome:   done [--result JSON] | again | fail
    A spent budget:               raised --set tokens=N | stop
    """
    from perdure.cli.answers import choose, interpret
    from perdure.errors import PerdureError

    if len(words) > 2:
        raise click.UsageError("Give one VALUE. Put quotes round an answer of several words.")
    named, value = words if len(words) == 2 else (None, words[0])
    current = await client.get(run)
    if named is None and choose(current, value):
        raise click.UsageError(f"'{value}' is a request. Give a VALUE after it.")
    found = choose(current, named)
    if found is None and named is not None and current.waiting:
        names = ", ".join(request.id for request in current.waiting[:10])
        raise PerdureError("not_open", f"Run '{run}' has no open request '{named}'. Open: {names}.")
    decision, data = interpret(found, value, pairs, result) if found else ("answered", value)
    return await _decide(client, run, found or named, decision, data, **said)


@click.command()
@click.argument("run")
@click.argument("event")
@click.argument("data", required=False)
@click.option("--id", metavar="ID", help="An event with the same id counts once.")
@json_option
@connected
async def send(client: Client, run: str, event: str, data: str | None, id: str | None, as_json: bool) -> int:
    """Send an outside event to a run.

    DATA is JSON, or else text. An event that comes early is kept until the run waits for it.
    """
    from perdure.cli.answers import typed

    # What opens like an object or a list is meant as one, so a slip in it is an error and not text.
    wanted = {"type": ["object", "array"]} if data and data.lstrip().startswith(("{", "[")) else {}
    receipt = await client.send(run, event, None if data is None else typed("data", data, wanted), id=id)
    return await _report(client, receipt, f"the event {event}", as_json)
