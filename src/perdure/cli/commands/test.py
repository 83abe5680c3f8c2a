"""Running a flow's cases."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from perdure.cli.options import assigned, asynchronous, input_options, json_option
from perdure.cli.output import note, print_json, say, table
from perdure.errors import InvalidError

if TYPE_CHECKING:
    from perdure.config import Config
    from perdure.core.flow import Program

_FIGURES = {"pass_rate": ".0%", "tool_success": ".0%", "p95_seconds": ".2f", "tokens": ",", "cost": ".4f"}


@click.command("test")
@click.argument("targets", nargs=-1, metavar="[FLOW|CASE]...")
@click.option("--live", is_flag=True, help="Ask the real models. Writes are never made.")
@click.option("--against", metavar="FLOW", help="Run the cases on this version too, and show both.")
@click.option("--repeat", type=click.IntRange(1, 1000), default=1, help="Run each case so many times.")
@click.option("--judge", metavar="MODEL", help="The model that judges, under --live.")
@click.option("--junit", type=click.Path(dir_okay=False, path_type=Path), help="Also write JUnit XML here.")
@click.option("--save", metavar="RUN|FILE", help="Save this run as a case.")
@click.option("--name", help="The saved case's name. The default is the run's id.")
@click.option("--refresh", is_flag=True, help="First accept what the saved cases' calls ask now.")
@click.option("--node", metavar="NODE", help="Run this node of FLOW alone, and show what it does.")
@click.option("--given", multiple=True, metavar="NAME=JSON", help="With --node: something that it reads.")
@input_options
@json_option
@asynchronous
async def run_cases(targets: tuple[str, ...], live: bool, as_json: bool, **options: Any) -> int:
    """Run the cases kept beside flows. It needs no server."""
    from perdure.config import load_config
    from perdure.testing import cases, reports, running

    config = load_config()
    if options["save"]:
        return await _save(config, targets, options["save"], options["name"], as_json)
    if options["node"]:
        return await _alone(config, targets, live, as_json, options)
    if options["given"] or options["pairs"] or options["input_file"] or options["name"]:
        raise InvalidError("usage", "--given and --input go with --node, and --name with --save.")
    if not (files := cases.find_cases(config, targets)):
        message = "There are no cases. Put them in workflows/FLOW.cases/, or run `perdure test --save RUN`."
        raise InvalidError("no_cases", message)
    other = await _other_version(config, files, options["against"], live)
    if other and len({file.parent for file in files}) > 1:
        raise InvalidError("usage", "--against compares two versions of one flow. Name that flow.")
    if options["refresh"]:
        await _refresh(config, files, live)
    files *= options["repeat"]
    results = await running.run_files(config, files, live=live, judge=options["judge"])
    report = reports.as_json(results)
    if other:
        beside = await running.run_files(config, files, program=other, live=live, judge=options["judge"])
        report["against"] = reports.as_json(beside) | {"version": other.version}
    if options["junit"]:
        options["junit"].write_text(reports.as_junit(results), "utf-8")
    if as_json:
        print_json(report)
    else:
        _print(report, live)
    return int(report["passed"] < report["cases"])


async def _other_version(config: Config, files: list[Path], against: str | None, live: bool) -> Program | None:
    """The one that is asked for; or, for a live test of one flow, its deployed version."""
    from perdure.cli.deployed import current_version
    from perdure.flows import load_flow
    from perdure.testing import cases

    if against:
        return await current_version(against) or load_flow(against, config)
    if not live or len({file.parent for file in files}) > 1:
        return None
    own = load_flow(cases.flow_of(files[0], config), config)
    current = await current_version(own.flow.name)
    return None if current is None or current.version == own.version else current


def _print(report: dict[str, Any], live: bool) -> None:
    for result in report["results"]:
        say("\n  ".join([f"{'ok  ' if result['passed'] else 'FAIL'} {result['case']}", *result["faults"]]))
    if live or "against" in report:
        sides = {"this version": report} | (
            {report["against"]["version"]: report["against"]} if "against" in report else {}
        )
        rows = [
            [
                name.replace("_", " "),
                *("unknown" if side[name] is None else f"{side[name]:{form}}" for side in sides.values()),
            ]
            for name, form in _FIGURES.items()
        ]
        table(["", *sides], rows)
    unjudged = sum(len(result["unjudged"]) for result in report["results"])
    say(
        f"{report['passed']} of {report['cases']} passed." + f" Not judged without --live: {unjudged}." * bool(unjudged)
    )


async def _save(config: Config, targets: tuple[str, ...], source: str, name: str | None, as_json: bool) -> int:
    from perdure.cli.commands.history import recording_of
    from perdure.flows.loader import CASES
    from perdure.releases.outside import Outside
    from perdure.testing import cases, saving

    async with recording_of(source) as recording, Outside(config) as outside:
        case = await saving.case_of(recording, outside)
    flow = cases.flow_file(targets[0] if targets else recording.program.flow.name, config)
    file = flow.with_suffix(CASES) / (re.sub(r"[^\w-]+", "-", name or recording.id) + ".yaml")
    if file.exists():
        raise InvalidError("case_exists", f"{file} exists. Give another --name.")
    cases.write_case(file, case)
    if as_json:
        print_json({"case": str(file)})
    else:
        say(f"Saved {file}. It holds the run's inputs and replies: read it before you commit it.")
    return 0


async def _refresh(config: Config, files: list[Path], live: bool) -> None:
    from perdure.flows import load_flow
    from perdure.releases.outside import Outside
    from perdure.testing import cases, saving

    async with Outside(config, live=live) as outside:
        for file in files:
            if (case := cases.read_case(file)).requests:
                newer = await saving.refreshed(load_flow(cases.flow_of(file, config), config), case, outside)
                if newer != case:
                    cases.write_case(file, newer)
                    note(f"Refreshed {file}.")


async def _alone(config: Config, targets: tuple[str, ...], live: bool, as_json: bool, options: dict[str, Any]) -> int:
    from perdure.cli.commands.fork import read_results
    from perdure.cli.differences import lines_of
    from perdure.flows import load_flow
    from perdure.flows.inputs import parse_assignments, read_input_file
    from perdure.releases.inspecting import view_call
    from perdure.releases.outside import Outside
    from perdure.testing import cases, running

    if len(targets) != 1:
        raise InvalidError("usage", "--node needs one FLOW.")
    program, pairs = load_flow(targets[0], config), options["pairs"]
    inputs = read_input_file(options["input_file"]) if options["input_file"] else {}
    inputs = assigned(inputs, pairs, parse_assignments(pairs, program.flow.input_schema))
    case = cases.Case(node=options["node"], inputs=inputs, given=read_results(options["given"]))
    async with Outside(config, live=live) as outside:
        trace = await running.play(program, case, outside)
    told = {
        "status": trace.status,
        "calls": [await view_call(trace, made) for made in trace.calls],
        "requests": [asked.shown for asked in trace.requests.values()],
        "path": trace.path,
        "result": await trace.data(next(iter(trace.steps.values())).result),
        "error": trace.error and trace.error.message,
    }
    if as_json:
        print_json(told)
    else:
        say("\n".join(lines_of({name: part for name, part in told.items() if part not in (None, [])})))
        if trace.gaps and not live:
            note("No call was made. With --live, models and tools that only read are called.")
    return int(trace.status == "failed")
