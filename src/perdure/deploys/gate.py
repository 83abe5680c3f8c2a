"""The gate: a version's cases, and recent runs replayed against it."""

import asyncio
import time
from collections import Counter
from collections.abc import Sequence
from itertools import batched, chain
from pathlib import Path

from perdure.core.flow import Program
from perdure.core.plain import encode
from perdure.deploys.wiring import lost_approvals
from perdure.errors import PerdureError
from perdure.releases.comparing import Comparison
from perdure.releases.outside import Outside
from perdure.releases.recording import Recording, load
from perdure.releases.replaying import replay_against
from perdure.releases.views import FailedCase, Finding, GateReport
from perdure.starter.connection import Connection
from perdure.store import samples
from perdure.store.database import StoreUnavailable
from perdure.testing.running import LIVE_AT_ONCE, run_files

BATCH = 100
KEPT_OF_A_KIND = 20
QUOTE_BYTES = 16 * 1024
REFUSING = ("fails", "approvals", "write")


async def judge(
    connection: Connection, program: Program, current: Program | None, cases: Sequence[Path], *, runs: int, live: bool
) -> GateReport:
    began, name = time.monotonic(), program.flow.name
    results = await run_files(connection.config, cases, program=program)
    rows = await samples.recent(connection.database, connection.queue, name, runs)
    room = asyncio.Semaphore(LIVE_AT_ONCE)
    counts, kept = Counter[str](), {kind: list[Finding]() for kind in (*REFUSING, "unjudged", "changed")}

    async def count(recording: Recording, outside: Outside) -> None:
        async with room:
            # A replay never waits, and a server must stay responsive meanwhile.
            await asyncio.sleep(0)
            findings = await _judge_run(recording, program, current, outside)
        kinds: set[str] = {finding.kind for finding in findings}
        counts[_outcome(kinds)] += 1
        counts["followed"] += "unjudged" not in kinds
        for finding in findings:
            if len(kept[finding.kind]) < KEPT_OF_A_KIND:
                kept[finding.kind].append(finding)

    async with Outside(connection.config, live=live, connection=connection) as outside:
        for batch in batched(rows, BATCH, strict=False):
            await asyncio.gather(*(count(one, outside) for one in await load(connection.database, batch)))
    # Recent runs may not have taken the path, or may have been unjudged before it.
    if current is not None and not kept["approvals"]:
        kept["approvals"] = lost_approvals(current, program, connection.config)
    failed = [FailedCase(name=result.name, problems=result.faults) for result in results if result.faults]
    refused = failed or any(kept[kind] for kind in REFUSING)
    return GateReport(
        flow=name,
        version=program.version,
        verdict="refused" if refused else "unjudged" if counts["unjudged"] or not (rows or results) else "passed",
        live=live,
        cases=len(results),
        failed_cases=failed,
        runs=len(rows),
        findings=list(chain(*kept.values())),
        seconds=round(time.monotonic() - began, 3),
        **counts,
    )


def _outcome(kinds: set[str]) -> str:
    if kinds.intersection(REFUSING):
        return "refused"
    return "unjudged" if "unjudged" in kinds else "changed" if kinds else "same"


async def _judge_run(
    recording: Recording, program: Program, current: Program | None, outside: Outside
) -> list[Finding]:
    try:
        findings = _findings(await replay_against(recording, program, outside))
        is_older = current is not None and recording.program.version != current.version
        if current is not None and is_older and any(finding.kind in REFUSING for finding in findings):
            # What the current version would do as well was let in by an earlier deploy.
            known = _findings(await replay_against(recording, current, outside))
            findings = [_as_known(one) if one.kind in REFUSING and one in known else one for one in findings]
    except StoreUnavailable:
        raise
    except PerdureError as error:
        return [Finding(run=recording.id, kind="unjudged", place="run", message=error.message)]
    return [_shortened(finding) for finding in findings]


def _findings(comparison: Comparison) -> list[Finding]:
    """Every refusing difference; and else the first gap, or the first harmless difference."""
    run, found = comparison.run, []
    if comparison.newly_fails and (error := comparison.after.error):
        message = f"The run would fail: {error.message}"
        found.append(Finding(run=run, kind="fails", place=error.node or "run", message=message))
    found += [Finding.model_validate({"run": run, **vars(one)}) for one in comparison.of_kind("approvals", "write")]
    if comparison.gaps:
        gap = comparison.gaps[0]
        # An open request is a gap only because it has changed, and that says more.
        causes = (one.message for one in comparison.of_kind("request") if one.place == gap.id)
        found.append(
            Finding(
                run=run,
                kind="unjudged",
                place=gap.id or "run",
                message=next(causes, f"{gap.why[:1].upper()}{gap.why[1:]}."),
            )
        )
    if comparison.differences and not found:
        found.append(Finding.model_validate({**vars(comparison.differences[0]), "run": run, "kind": "changed"}))
    return found


def _as_known(finding: Finding) -> Finding:
    return finding.model_copy(update={"kind": "changed", "message": f"{finding.message} So does the current version."})


def _shortened(finding: Finding) -> Finding:
    if len(encode([finding.before, finding.after])) <= QUOTE_BYTES:
        return finding
    message = f"{finding.message} It is too large to quote: `perdure replay` with --flow shows it."
    return finding.model_copy(update={"before": None, "after": None, "message": message})
