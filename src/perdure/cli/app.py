"""The `perdure` group, and the one place where errors become messages and exit statuses."""

import gc
import os
import pkgutil
import sys
from dataclasses import asdict
from importlib import import_module
from typing import Any, NoReturn

import click

from perdure.cli import commands
from perdure.cli.output import note, print_json, reserve_stdout, results
from perdure.errors import FlowError, InvalidError, PerdureError

INTERRUPTED = 130
PIPE_CLOSED = 141
SECTIONS = {
    "Begin": ["init", "demo", "doctor"],
    "Flows": ["validate", "graph", "schema", "test"],
    "Runs": ["run", "start", "wait", "show", "runs", "send", "pause", "resume", "cancel", "retry"],
    "People": ["approvals", "approve", "reject", "answer", "audit"],
    "Replay": ["history", "replay", "diff", "fork"],
    "Releases": ["deploy", "promote", "rollback", "versions", "move", "builds"],
    "Knowledge and conversations": ["kb", "chat", "sessions", "memory", "erase"],
    "Services": ["up", "down", "worker", "serve", "token", "alerts", "schedule", "prune", "backup", "restore"],
}


class Sectioned(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        placed = {name for names in SECTIONS.values() for name in names}
        width = max(map(len, self.commands))
        for title, names in {**SECTIONS, "More": sorted(self.commands.keys() - placed)}.items():
            listed = [name for name in names if name in self.commands and not self.commands[name].hidden]
            rows = [(n.ljust(width), self.commands[n].get_short_help_str(formatter.width - width - 4)) for n in listed]
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows)


def _find_commands() -> list[click.Command]:
    modules = [import_module(f"{commands.__name__}.{found.name}") for found in pkgutil.iter_modules(commands.__path__)]
    found = [value for module in modules for value in vars(module).values() if isinstance(value, click.Command)]
    nested = [inner for group in found if isinstance(group, click.Group) for inner in group.commands.values()]
    return [command for command in found if command not in nested]


def build() -> click.Group:
    @click.group("perdure", cls=Sectioned, commands=_find_commands())
    @click.version_option(package_name="perdure", message="%(prog)s %(version)s")
    @click.help_option("-h", "--help")
    def group() -> None:
        """AI-agent flows that outlive crashes, deploys and week-long waits.

        New here? Try `perdure demo`, or `perdure init` for a project of your own.
        """

    return group


def main() -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        status = _invoke(sys.argv[1:])
        sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), results().fileno())
        status = PIPE_CLOSED
    # Spares the last collection, which takes a tenth of a quick command's time.
    gc.freeze()
    sys.exit(status)


def _invoke(arguments: list[str]) -> int:
    # A usage error comes before click has read the flag.
    as_json = "--json" in arguments
    if as_json:
        reserve_stdout()
    try:
        group = build()
        with group.make_context("perdure", arguments, help_option_names=["-h", "--help"]) as context:
            return int(group.invoke(context) or 0)
    except click.exceptions.Exit as leaving:
        return leaving.exit_code
    except click.ClickException as error:
        error.show()
        status = error.exit_code
        said: dict[str, Any] = {"code": "usage", "message": error.format_message()}
    except PerdureError as error:
        note(error.message if isinstance(error, FlowError) else f"Error: {error.message}")
        status = 2 if isinstance(error, InvalidError) else 1
        said = {"code": error.code, "message": error.message}
        if isinstance(error, FlowError):
            said["problems"] = [asdict(problem) for problem in error.problems]
    except KeyboardInterrupt, click.Abort:
        note("")
        status, said = INTERRUPTED, {"code": "interrupted", "message": "Interrupted."}
    except BrokenPipeError:
        raise
    except OSError as error:
        note(f"Error: {error}")
        status, said = 1, {"code": "system", "message": str(error)}
    if as_json:
        print_json({"error": said})
    return status
