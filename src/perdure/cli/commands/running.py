"""Starting runs and following them."""

from typing import Any

import click

from perdure.cli.options import asynchronous, input_options, json_option, open_client, read_inputs


@click.command()
@click.argument("flow")
@input_options
@json_option
@asynchronous
async def run(flow: str, pairs: tuple[str, ...], input_file: str | None, as_json: bool, **about: Any) -> int:
    """Start a flow and follow it live."""
    from perdure.cli.following import follow

    client = open_client()
    program = client.load(flow)
    inputs = read_inputs(program.flow, pairs, input_file)
    async with client:
        started = await client.start(program, inputs, **about)
        return await follow(client, started.id, as_json=as_json)
