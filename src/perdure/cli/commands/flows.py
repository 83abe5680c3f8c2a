"""Commands that only read flow files, and start nothing."""

import click

from perdure.cli.options import json_option
from perdure.cli.output import print_json, say
from perdure.errors import FlowError, InvalidError, Problem


@click.command()
@click.argument("flows", nargs=-1, metavar="[FLOW]...")
@json_option
def validate(flows: tuple[str, ...], as_json: bool) -> None:
    """Check flows, and report every problem with its line.

    With no FLOW, all in workflows/ are checked.
    """
    from perdure.cli.project import flow_files
    from perdure.config import load_config
    from perdure.flows import load_flow

    config = load_config()
    if not (files := list(flows) or flow_files(config)):
        raise InvalidError("unknown_flow", f"{config.root} has no flows in workflows/. `perdure init` writes one.")
    valid = []
    problems: list[Problem] = []
    for file in files:
        try:
            program = load_flow(file, config)
        except FlowError as error:
            problems += error.problems
        else:
            valid.append({"file": file, "flow": program.flow.name, "version": program.version})
            if not as_json:
                say(f"{file}: ok ({program.flow.name}, version {program.version})")
    if problems:
        # Flows that share a sub-flow share its problems.
        raise FlowError(list(dict.fromkeys(problems)))
    if as_json:
        print_json({"flows": valid, "problems": []})


@click.command()
@click.argument("flow")
def graph(flow: str) -> None:
    """Print a flow as a Mermaid chart."""
    from perdure.config import load_config
    from perdure.flows import load_flow
    from perdure.flows.mermaid import to_mermaid

    say(to_mermaid(load_flow(flow, load_config())).rstrip())


@click.command()
def schema() -> None:
    """Print the flow file's JSON Schema, for editors."""
    from perdure.flows.schema import flow_schema

    print_json(flow_schema())
