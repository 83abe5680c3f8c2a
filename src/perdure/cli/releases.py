"""Prints gate reports, versions and builds."""

from collections import defaultdict
from collections.abc import Sequence

from perdure.cli.differences import print_change
from perdure.cli.output import one_line, say, table
from perdure.cli.words import command, counted, relative, span
from perdure.releases.views import Build, Canary, Change, CodeReport, Figures, Finding, GateReport, Release

SHOWN_OF_A_KIND = 3
SHOWN_CHANGES = 10
_MARKS = {"unjudged": "UNJUDGED", "changed": "changed"}


def print_report(report: GateReport) -> None:
    cases = f"{report.cases - len(report.failed_cases)} of {report.cases} passed" if report.cases else "none"
    outcomes = {"the same": report.same, "changed harmlessly": report.changed}
    outcomes |= {"refused": report.refused, "unjudged": report.unjudged}
    told = ", ".join(f"{count:,} {outcome}" for outcome, count in outcomes.items() if count)
    runs = f"{report.runs:,} replayed, {report.followed:,} followed to the end: {told}" if report.runs else "none yet"
    say(f"Gate for {report.flow} {report.version} ({span(report.seconds)})\n  Cases: {cases}\n  Runs:  {runs}")
    for case in report.failed_cases:
        say("\n  ".join([f"\nREFUSED {case.name}", *case.problems]))
    alike = defaultdict[tuple[str, str, str], list[Finding]](list)
    for finding in report.findings:
        alike[finding.kind, finding.place, finding.message].append(finding)
    for kind in dict.fromkeys(finding.kind for finding in report.findings):
        groups = [group for group in alike.values() if group[0].kind == kind]
        for first, *others in groups[:SHOWN_OF_A_KIND]:
            say(f"\n{_MARKS.get(kind, 'REFUSED')} {first.place}: {first.message}")
            if first.run:
                say(f"  As in run {first.run}{', among others' * bool(others)}")
            if kind == "write":
                print_change(first.before, first.after)
        if len(groups) > SHOWN_OF_A_KIND:
            say("  … and more; --json has them.")
    say("")


def print_outcome(change: Change) -> None:
    flow, version, report = change.flow, change.version, change.report
    if report is not None:
        print_report(report)
        say(_verdict(report, change))
    watched = f"It is rolled back if it does worse. To keep it: {command('promote', flow)}"
    said = {
        "deployed": f"Deployed: new runs of {flow} use {version}.",
        "promoted": f"Promoted: new runs of {flow} use {version}.",
        "rolled_back": f"Rolled back from {change.replaced}: new runs of {flow} use {version}.",
        "canary": f"Canary: {change.percent}% of new runs of {flow} use {version}. {watched}",
        "widened": f"Canary: {change.percent}% of new runs of {flow} use {version}.",
        "unchanged": f"{version} is the current version of {flow} already.",
        "refused": "Nothing was deployed. If this is meant, deploy it with --accept.",
    }
    say(said.get(change.action, "Nothing was deployed."))


def _verdict(report: GateReport, change: Change) -> str:
    if report.verdict == "refused":
        return f"The gate refused it, and {change.by} overrode that." if change.accepted else "The gate refused it."
    if report.verdict == "passed":
        return "The gate passed it."
    if not report.runs:
        return "Not judged: there is no case and no run to try it on."
    hint = "" if report.live else " --live asks the real model where a prompt has changed."
    return f"Not judged in full: {counted(report.unjudged, 'run')} could not be followed to the end.{hint}"


def print_releases(releases: Sequence[Release]) -> None:
    if not releases:
        say("No flow is deployed. `perdure deploy FLOW` deploys one.")
        return
    rows = [
        [
            one.flow,
            one.current or "",
            f"{one.canary.version} ({one.canary.percent}%)" if one.canary else "",
            relative(one.changes[0].at),
        ]
        for one in releases
    ]
    table(["flow", "current", "canary", "changed"], rows)


def print_release(release: Release) -> None:
    rows = [
        [
            *(one.version, one.state.replace("_", " "), f"{one.share}%" * bool(one.share), one.runs, one.open),
            f"{relative(one.deployed_at)} by {one.deployed_by}" if one.deployed_at else "",
        ]
        for one in release.versions
    ]
    table(["version", "state", "share", "runs", "open", "deployed"], rows)
    if release.canary:
        _print_canary(release.canary)
    if release.changes:
        say("")
        table(["change", "when", "by", "what"], map(_change_row, release.changes[:SHOWN_CHANGES]))
    if reason := next((change.reason for change in release.changes[:1]), None):
        say(f"\nWhy: {reason}")


def _change_row(change: Change) -> list[object]:
    what = f"{change.action.replace('_', ' ')}{' to' * (change.action == 'rolled_back')} {change.version}"
    gate = change.report and ("gate overridden" if change.accepted else f"gate: {change.report.verdict}")
    details = [change.percent and f"{change.percent}%", change.action != "refused" and gate, change.reason]
    told = ", ".join([what, *(one_line(detail, 60) for detail in details if detail)])
    return [change.id, relative(change.at), change.by, told]


def _print_canary(canary: Canary) -> None:
    def column(of: Figures) -> list[str]:
        means = (("${:.4f}", of.cost), ("{:,.0f}", of.tokens), ("{:.1f}s", of.seconds))
        shares = [f"{of.failed} of {of.runs}", f"{of.rejected} of {of.decided}"]
        return [*shares, *("unknown" if mean is None else form.format(mean) for form, mean in means)]

    names = ["failed", "rejected", "mean cost", "mean tokens", "mean time"]
    say("")
    table(["", "canary", "current"], zip(names, column(canary.figures), column(canary.current), strict=True))
    verdicts = {
        "too_few": f"Too few runs to judge it: each version needs {canary.watch.min_runs}.",
        "no_worse": "The canary is no worse, as far as these runs show.",
        "worse": f"The canary is worse, and a worker will roll it back. {' '.join(canary.reasons)}",
    }
    say(verdicts[canary.verdict])


def print_builds(builds: Sequence[Build]) -> None:
    if not builds:
        say("There are no builds. A worker that is started with PERDURE_BUILD=NAME makes one.")
        return
    rows = [[one.build, one.state, f"{one.share}%" * bool(one.share), one.open, relative(one.since)] for one in builds]
    table(["build", "state", "share", "open runs", "first seen"], rows)


def print_code_report(report: CodeReport) -> None:
    for misfit in report.misfits:
        say(str(misfit))
    checked = f"{counted(report.runs, 'open run')} and {counted(report.versions, 'version')}"
    say(f"Checked {checked}: the code {'fits' if report.ok else 'does not fit'}.")
