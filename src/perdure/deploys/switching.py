"""Changes what a flow's name stands for. Each change is one transaction, and counts from the next start."""

from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from temporalio.common import WorkflowIDConflictPolicy

from perdure import wire
from perdure.core.flow import Program
from perdure.core.plain import encode
from perdure.errors import PerdureError
from perdure.releases.views import Change, GateReport, Watch
from perdure.starter.connection import Connection, explained
from perdure.store.releases import Held, Standing


def change(flow: str, **facts: Any) -> Change:
    return Change(flow=flow, at=datetime.now(UTC), **facts)


async def note(held: Held, **facts: Any) -> Change:
    made = change(held.flow, **facts)
    columns = dict(made) | {"reason": encode(made.reason) if made.reason else None}
    findings = []
    if made.report is not None:
        findings = [(one.run, one.model_dump_json().encode()) for one in made.report.findings if one.run]
        own = [one for one in made.report.findings if not one.run]
        columns["report"] = made.report.model_copy(update={"findings": own}).model_dump_json().encode()
    made.id = await held.note(columns, findings)
    return made


def not_deployed(flow: str) -> PerdureError:
    return PerdureError("not_deployed", f"No flow '{flow}' is deployed. `perdure versions` lists those that are.")


def _standing(held: Held) -> Standing:
    if held.standing is None:
        raise not_deployed(held.flow)
    return held.standing


def _with_canary(held: Held) -> tuple[Standing, str]:
    if (standing := _standing(held)).canary is None:
        raise PerdureError("no_canary", f"'{held.flow}' has no canary. `perdure deploy FLOW --canary 10` begins one.")
    return standing, standing.canary


def _succeeded_by(standing: Standing | None, version: str) -> Standing:
    return Standing(version, [] if standing is None else [*standing.earlier, standing.current])


async def release(
    connection: Connection,
    held: Held,
    program: Program,
    report: GateReport,
    percent: int | None,
    watch: Watch,
    **said: Any,
) -> Change:
    """A version that has met the gate. `said` holds who deploys it, why, and whether they overrode the gate."""
    standing, version = held.standing, program.version
    facts = {"version": version, "report": report, **said}
    await held.keep(program)
    if report.verdict == "refused" and not said["accepted"]:
        return await note(held, action="refused", **facts)
    if standing is None or percent is None:
        await held.save(_succeeded_by(standing, version))
        return await note(held, action="deployed", replaced=standing and standing.current, **facts)
    made = await note(held, action="canary", percent=percent, **facts)
    canary = {"canary_change": made.id, "canary_since": await held.now(), "watch": watch.model_dump_json()}
    await held.save(replace(standing, canary=version, percent=percent, **canary))  # type: ignore[arg-type]
    # Before the commit, so that no canary is ever without its watcher.
    with explained():
        await connection.temporal.start_workflow(
            wire.CANARY,
            wire.pack(encode({"flow": held.flow, "change": made.id, "every": watch.every})),
            id=f"{held.queue}/canary/{made.id}",
            task_queue=held.queue,
            id_conflict_policy=WorkflowIDConflictPolicy.TERMINATE_EXISTING,
            static_summary=f"Canary of {held.flow}",
        )
    return made


async def widen(held: Held, percent: int, by: str) -> Change:
    standing, canary = _with_canary(held)
    await held.save(replace(standing, percent=percent))
    return await note(held, action="widened", version=canary, percent=percent, by=by)


async def promote(held: Held, by: str) -> Change:
    standing, canary = _with_canary(held)
    await held.save(_succeeded_by(standing, canary))
    return await note(held, action="promoted", version=canary, replaced=standing.current, by=by)


async def roll_back(held: Held, by: str, reason: str | None, to: str | None = None) -> Change:
    """Drops the canary; or, with none, goes back one version. `to` goes back to any that has been current."""
    standing = _standing(held)
    past = [*standing.earlier, standing.current] if standing.canary else standing.earlier
    if not past:
        raise PerdureError("no_previous", f"'{held.flow}' has no earlier version to go back to.")
    if to is not None and to not in past:
        known = ", ".join(list(dict.fromkeys(reversed(past)))[:10])
        raise PerdureError("unknown_version", f"'{held.flow}' can't go back to '{to[:60]}'. It can to: {known}.")
    at = max(index for index, version in enumerate(past) if to in (None, version))
    await held.save(Standing(past[at], past[:at]))
    replaced = standing.canary or standing.current
    return await note(held, action="rolled_back", version=past[at], replaced=replaced, by=by, reason=reason)
