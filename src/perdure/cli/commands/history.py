"""Exporting a run, replaying it, and comparing runs and versions."""

import re
import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from perdure.cli.options import asynchronous, connected, json_option, open_client
from perdure.cli.output import note, print_json, say
from perdure.errors import InvalidError

if TYPE_CHECKING:
    from perdure.core.flow import Program
    from perdure.releases.recording import Recording
    from perdure.starter.client import Client


@click.command()
@click.argument("run")
@click.option("--output", "-o", type=click.Path(dir_okay=False, path_type=Path), help="Write here, not to stdout.")
@click.option("--rebuild-log", is_flag=True, help="Instead, write the run's event log again from Temporal's history.")
@click.option("--json", is_flag=True, hidden=True, expose_value=False)
@connected
async def history(client: Client, run: str, output: Path | None, rebuild_log: bool) -> None:
    """Export a run as one self-contained JSON file."""
    from perdure.releases import export, histories

    if rebuild_log:
        note(f"Rebuilt the log of {run}: {await histories.rebuild_log(client.connection, run):,} events.")
        return
    recording = await export.record(client.connection, run)
    if missing := export.forgotten(recording):
        note(f"Temporal has forgotten {missing} of this run's histories. The export replays without them.")
    if output is None:
        sys.stdout.buffer.write(export.dump(recording) + b"\n")
    else:
        output.write_bytes(export.dump(recording))


@asynccontextmanager
async def recording_of(source: str) -> AsyncIterator[Recording]:
    """A run's id or a file. An export needs no server, so none is started for it."""
    from perdure.releases import export

    is_file = source.endswith(".json") or (len(source) < 250 and Path(source).exists() and not Path(source).is_dir())
    found = export.read(Path(source)) if is_file else None
    if found is not None and not isinstance(found, dict):
        yield found
        return
    async with open_client() as client:
        connection = client.connection
        yield await (export.record(connection, source) if found is None else export.complete(connection, found))


@click.command()
@click.argument("source", metavar="RUN|FILE")
@click.option("--flow", metavar="FLOW", help="Replay on this file or version, and show where it parts.")
@click.option("--step", metavar="STEP", help="Show the state at this step, what it read and sent, and its result.")
@json_option
@asynchronous
async def replay(source: str, flow: str | None, step: str | None, as_json: bool) -> int:
    """Run a recorded run again, with no outside call.

    FILE comes from `perdure history`, or is a history that was downloaded from Temporal.
    """
    from perdure.releases.inspecting import Inspector

    program = None if flow is None else await _version(flow) or _load(flow)
    async with recording_of(source) as recording:
        inspector = None if step is None else Inspector(program or recording.program, step)
        if program is None:
            return await _confirm(recording, inspector, as_json)
        return await _try_version(recording, program, inspector, as_json)


async def _confirm(recording: Recording, inspector: Any, as_json: bool) -> int:
    from perdure.releases import export, histories, replaying

    trace = await replaying.replay(recording, inspector)
    faults = await histories.check_histories(recording) + replaying.disagreements(recording, trace)
    step = inspector and await inspector.report(trace)
    checked, missing = len(recording.histories), export.forgotten(recording)
    if as_json:
        about = {"run": recording.id, "flow": recording.program.flow.name, "version": recording.program.version}
        came_to = {"status": trace.status, "path": trace.path, "outputs": trace.outputs, "step": step}
        print_json(about | {"ok": not faults, "faults": faults, "histories": checked, "forgotten": missing} | came_to)
        return int(bool(faults))
    if step:
        _print_data(step)
    else:
        width = max(map(len, trace.steps), default=0)
        for name, passage in trace.steps.items():
            say(f"{name:{width}}  {passage}")
        _print_data({"outputs": trace.outputs, "error": trace.error and trace.error.message})
    for fault in faults:
        say(fault)
    if faults:
        say(f"Run {recording.id} does not replay.")
    else:
        passed = f"Temporal's Replayer passed {checked} {'history' if checked == 1 else 'histories'}"
        lacks = f"{missing} of its executions had no history to check"
        told = "; ".join([passed] * bool(checked) + [lacks] * bool(missing)) or "It has no history yet"
        say(f"Run {recording.id} replays the same ({recording.summary.status}). {told}.")
    return int(bool(faults))


async def _try_version(recording: Recording, program: Program, inspector: Any, as_json: bool) -> int:
    from perdure.cli.differences import print_comparison
    from perdure.config import load_config
    from perdure.releases.outside import Outside
    from perdure.releases.replaying import replay_against

    async with Outside(load_config()) as outside:
        comparison = await replay_against(recording, program, outside, inspector)
    step = inspector and await inspector.report(comparison.after)
    if as_json:
        print_json(comparison.as_json() | {"version": program.version, "step": step})
    else:
        _print_data(step or {})
        print_comparison(comparison)
    return int(comparison.verdict != "same")


def _print_data(data: dict[str, Any]) -> None:
    from perdure.cli.differences import lines_of

    for name, part in data.items():
        if part not in (None, [], {}):
            say("\n".join(lines_of(part, name)))


def _load(flow: str) -> Program:
    from perdure.config import load_config
    from perdure.flows import load_flow

    return load_flow(flow, load_config())


@click.command()
@click.argument("before")
@click.argument("after")
@json_option
@asynchronous
async def diff(before: str, after: str, as_json: bool) -> int:
    """Compare two runs, or two versions of a flow.

    A run is an id or an exported file. A version is a flow file or the name that a run shows for it.
    """
    from perdure.cli.differences import print_comparison, print_differences
    from perdure.releases import comparing, replaying

    old, new = await _version(before), await _version(after)
    if old is not None and new is not None:
        differences = comparing.compare_versions(old, new)
        if as_json:
            print_json({"before": old.version, "after": new.version, "differences": [*map(asdict, differences)]})
        else:
            print_differences(differences)
            say("Different." if differences else "The same.")
        return int(bool(differences))
    if old is not None or new is not None:
        message = "Give two runs or two versions. To try a run on a version: `perdure replay RUN --flow FLOW`."
        raise InvalidError("usage", message)
    async with AsyncExitStack() as stack:
        first, second = [await stack.enter_async_context(recording_of(source)) for source in (before, after)]
        comparison = await comparing.compare(second.id, await replaying.replay(first), await replaying.replay(second))
    if as_json:
        print_json(comparison.as_json())
    else:
        print_comparison(comparison)
    return int(comparison.verdict != "same")


async def _version(written: str) -> Program | None:
    if written.endswith((".yaml", ".yml")):
        return _load(written)
    if not re.fullmatch("[0-9a-f]{8,12}", written):
        return None
    from perdure.store import recordings, runs

    async with open_client() as client:
        database = client.connection.database
        version = await recordings.find_version(database, written)
        return None if version is None else await runs.program(database, version)
