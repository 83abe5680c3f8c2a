"""First steps: a new project, the demo, and a check of the setup."""

import shlex
from dataclasses import asdict
from pathlib import Path

import click

from perdure.cli.options import ask_option, asynchronous, json_option
from perdure.cli.output import print_json, say

MESSAGE = "My kettle arrived broken. Please refund my 40 dollars."


@click.command()
@click.argument("folder", default=".", type=click.Path(file_okay=False, path_type=Path), metavar="[DIR]")
@json_option
def init(folder: Path, as_json: bool) -> None:
    """Write a working project. No file is overwritten."""
    from perdure.cli.project import write_project

    files = write_project(folder)
    if as_json:
        kept = [file for file, written in files.items() if not written]
        print_json({"folder": str(folder.resolve()), "written": list(filter(files.get, files)), "kept": kept})
        return
    for file, written in files.items():
        say(f"  wrote  {folder / file}" if written else f"  kept   {folder / file}, which exists")
    say("\nNext:")
    if folder.resolve() != Path.cwd():
        say(f"  cd {shlex.quote(str(folder))}")
    say(f"  perdure validate\n  perdure run refund --input order=A-17 \\\n    --input message={shlex.quote(MESSAGE)}")


@click.command()
@click.option("--message", default=MESSAGE, metavar="TEXT", help="What the customer writes.")
@ask_option
@asynchronous
async def demo(message: str, no_ask: bool) -> int:
    """Watch a refund survive kill -9 and be paid once."""
    from perdure.cli.demo import run_demo

    return await run_demo(message, no_ask=no_ask)


@click.command()
@json_option
@asynchronous
async def doctor(as_json: bool) -> int:
    """Check settings, services, models and flows.

    It starts nothing and spends nothing. The exit status is 0 when the settings are valid and Temporal and Postgres
    answer.
    """
    from perdure.cli.checkup import examine, show_findings

    findings = await examine()
    healthy = all(finding.status != "failed" for finding in findings)
    if as_json:
        print_json({"ok": healthy, "checks": [asdict(finding) for finding in findings]})
    else:
        show_findings(findings)
    return int(not healthy)
