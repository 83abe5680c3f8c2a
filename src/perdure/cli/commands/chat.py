"""Talking to a flow."""

from contextlib import AsyncExitStack, suppress
from typing import TYPE_CHECKING, Any

import click

from perdure.cli.options import asynchronous, connected, input_options, json_option, open_client, read_inputs
from perdure.cli.output import note, print_json, say, table
from perdure.errors import PerdureError

if TYPE_CHECKING:
    from perdure.starter.client import Client

user_option = click.option("--user", metavar="USER", help="The end user. The default is your login name.")


@click.command()
@click.argument("flow")
@click.option("--session", metavar="SESSION", help="The conversation to begin or go on with. The default is a new one.")
@user_option
@click.option("--message", "-m", "texts", multiple=True, metavar="TEXT", help="Send this, and do not read stdin.")
@input_options
@json_option
@asynchronous
async def chat(
    flow: str, texts: tuple[str, ...], pairs: tuple[str, ...], input_file: str | None, as_json: bool, **about: Any
) -> int:
    """Talk to a flow, one message a line.

    The flow takes the input `message` and gives the output `reply`. Ctrl-D leaves, and the session is kept.
    """
    import secrets

    from perdure.cli.chatting import Chat, host, typed_lines
    from perdure.cli.deployed import may_be_deployed
    from perdure.flows.chatting import MESSAGE, check_can_chat
    from perdure.starter.starting import check_name, whoami

    session, user = about["session"] or secrets.token_hex(4), about["user"] or whoami()
    check_name("--session", session)
    check_name("--user", user)
    async with AsyncExitStack() as stack:
        client = open_client()
        if not may_be_deployed(flow):
            check_can_chat(client.load(flow).flow)
        await stack.enter_async_context(client)
        check_can_chat(definition := (await client.resolve(flow)).flow)
        inputs = read_inputs(definition, [*pairs, f"{MESSAGE}=hello"], input_file)
        talk = Chat(client, flow, {"session": session, "user": user, "inputs": inputs}, quiet=as_json)
        stack.push_async_callback(talk.close)
        if client.connection.stack:
            await host(stack, client, flow)
        elif not await client.workers():
            note(f"No worker serves '{client.task_queue}'. Messages are answered once `perdure worker` is up.")
        note(f"Session {session} with {definition.name}. Go on later with --session {session}.")
        if texts:
            for text in texts:
                await talk.say(text)
        else:
            with suppress(PerdureError):
                talk.resume(await client.sessions.messages(session, user=user, limit=20))
            async for text in typed_lines():
                await talk.say(text)
    if as_json:
        print_json(talk.messages)
    return int(any(message.status == "failed" for message in talk.messages))


@click.command()
@click.argument("session", required=False)
@click.option("--user", metavar="USER", help="Only this user's. For one SESSION, the default is your login name.")
@click.option("--limit", type=int, default=50, show_default=True, help="How many of the latest to show.")
@json_option
@connected
async def sessions(client: Client, session: str | None, user: str | None, limit: int, as_json: bool) -> None:
    """List conversations, or show one."""
    from perdure.starter.starting import whoami

    if session is None:
        found = await client.sessions.list(user=user, everyone=user is None, limit=limit)
        rows = [(s.id, s.user or "", s.flow, s.messages, f"{s.updated_at.astimezone():%Y-%m-%d %H:%M}") for s in found]
        print_json(found) if as_json else table(("session", "user", "flow", "messages", "last message"), rows)
        return
    messages = await client.sessions.messages(session, user=(whoami() if user is None else user) or None, limit=limit)
    if as_json:
        print_json(messages)
        return
    for message in messages:
        state = (
            "" if message.status == "answered" else f"({message.error.message if message.error else message.status})"
        )
        say("\n".join(filter(None, [f"> {message.text}", message.reply, state])))
