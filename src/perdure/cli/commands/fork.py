"""Starting a new run from an old one."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from perdure.cli.options import assigned, by_option, connected, input_options, json_option
from perdure.errors import InvalidError

if TYPE_CHECKING:
    from perdure.starter.client import Client


def read_results(pairs: Sequence[str]) -> dict[str, Any]:
    """`STEP=JSON` pairs. What does not begin like JSON is taken as text."""
    results: dict[str, Any] = {}
    for pair in pairs:
        step, sign, text = pair.partition("=")
        if not sign or step in results:
            raise InvalidError("invalid_input", f"'{pair[:60]}': write STEP=JSON, once for each step.")
        try:
            results[step] = json.loads(text)
        except (ValueError, RecursionError) as error:
            if text.lstrip().startswith(("{", "[", '"')):
                raise InvalidError("invalid_input", f"The result of '{step}' is not valid JSON: {error}.") from None
            results[step] = text
    return results


@click.command()
@click.argument("run")
@click.option("--set", "results", multiple=True, metavar="STEP=JSON", help="Replace a step's result.")
@click.option("--rerun", multiple=True, metavar="STEP", help="Run a step again, though nothing about it changed.")
@input_options
@click.option("--flow", metavar="FLOW", help="Run this version instead.")
@click.option("--id", "new_id", metavar="ID", help="The new run's id. The same id twice gives the same run.")
@by_option
@json_option
@connected
async def fork(
    client: Client,
    run: str,
    results: tuple[str, ...],
    rerun: tuple[str, ...],
    pairs: tuple[str, ...],
    input_file: str | None,
    flow: str | None,
    new_id: str | None,
    by: str | None,
    as_json: bool,
) -> int:
    """Start a new run from an old one, reusing all that is unchanged."""
    from perdure.cli.deployed import resolved
    from perdure.cli.following import follow
    from perdure.flows.inputs import parse_assignments, read_input_file
    from perdure.starter import forking
    from perdure.store import runs

    connection = client.connection
    parent = await connection.row(run)
    program = await runs.program(connection.database, parent.version) if flow is None else await resolved(client, flow)
    given = await connection.resolver(parent.origin.lineage).resolve(parent.origin.inputs)
    inputs = {name: value for name, value in given.items() if name in program.flow.inputs}
    inputs |= {} if input_file is None else read_input_file(input_file)
    inputs = assigned(inputs, pairs, parse_assignments(pairs, program.flow.input_schema))
    row = await forking.fork(
        connection,
        parent,
        results=read_results(results),
        rerun=rerun,
        inputs=inputs,
        program=program,
        run=new_id,
        by=by,
    )
    return await follow(client, row.id, as_json=as_json)
