"""The Python API for deployed flows."""

from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Any

from perdure.core.flow import Program
from perdure.core.plain import decode
from perdure.deploys import gate, moving, switching
from perdure.deploys.canary import measure
from perdure.errors import InvalidError, PerdureError
from perdure.flows.loader import FOLDER, SUFFIXES
from perdure.releases.views import Change, Finding, GateReport, Release, Version, Watch
from perdure.starter import choosing
from perdure.starter.arguments import explaining_arguments
from perdure.starter.connection import Connection
from perdure.starter.starting import check_name, whoami
from perdure.starter.views import Run, view_runs
from perdure.store import releases, runs
from perdure.store.releases import Held, Standing
from perdure.testing.cases import find_cases, flow_file

RUNS = 200
MAX_RUNS = 100_000
CHANGES = 50
REASON_CHARS = 2000


@explaining_arguments
class Releases:
    """The deployed flows of one project. A flow goes by the `name` that is written in it."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._where = connection.database, connection.queue

    async def deploy(
        self,
        flow: choosing.FlowSource,
        *,
        canary: int | None = None,
        accept: bool = False,
        reason: str | None = None,
        live: bool = False,
        runs: int = RUNS,
        dry_run: bool = False,
        watch: Watch | None = None,
        by: str | None = None,
    ) -> Change:
        """Put a flow file before the gate, and release it unless that refuses. A refusal is returned, not raised."""
        by, program = _checked(by, reason, canary), choosing.load(self._connection, flow)
        if not 1 <= runs <= MAX_RUNS:
            raise InvalidError("invalid_input", f"The gate replays 1 to {MAX_RUNS:,} runs.")
        name, version = program.flow.name, program.version
        if not choosing.is_name(name):
            raise InvalidError("invalid_input", f"'{name}' could not be told from a file. Give the flow another name.")
        standing = await releases.standing(*self._where, name)
        if not dry_run and (done := await self._without_gate(program, standing, canary, by)):
            return done
        current = None if standing is None else await self._program(standing.current)
        report = await gate.judge(self._connection, program, current, self._cases(flow, name), runs=runs, live=live)
        if dry_run:
            return switching.change(name, action="checked", version=version, by=by, report=report)
        async with self._hold(name) as held:
            if held.standing != standing:
                raise PerdureError("release_changed", f"'{name}' was changed while the gate ran. Deploy it again.")
            said = {"by": by, "reason": reason, "accepted": accept and report.verdict == "refused"}
            return await switching.release(self._connection, held, program, report, canary, watch or Watch(), **said)

    async def widen(self, name: str, percent: int, *, by: str | None = None) -> Change:
        """Set the canary's share of new runs. Sessions that it has stay with it as the share grows."""
        async with self._hold(name) as held:
            return await switching.widen(held, percent, _checked(by, percent=percent))

    async def promote(self, name: str, *, by: str | None = None) -> Change:
        """The canary becomes the current version."""
        async with self._hold(name) as held:
            return await switching.promote(held, _checked(by))

    async def rollback(
        self, name: str, *, to: str | None = None, reason: str | None = None, by: str | None = None
    ) -> Change:
        """Drop the canary; or, with none, go back one version. Open runs stay on theirs."""
        async with self._hold(name) as held:
            return await switching.roll_back(held, _checked(by, reason), reason, to)

    async def move(self, run: str | Run, to: str | None = None, *, by: str | None = None) -> Run:
        """Move a waiting run to the current version, or to another that was deployed. It needs a worker."""
        check_name("version", to)
        connection = self._connection
        row = await connection.row(run if isinstance(run, str) else run.id)
        if (standing := await releases.standing(*self._where, row.flow)) is None:
            raise switching.not_deployed(row.flow)
        if to is not None and not await releases.was_released(*self._where, row.flow, to):
            raise PerdureError("unknown_version", f"No version '{to}' of '{row.flow}' has been deployed.")
        await moving.move(connection, row.id, await self._program(to or standing.current), _checked(by))
        return (await view_runs(connection, [await connection.row(row.id)]))[0]

    async def get(self, name: str) -> Release:
        """Also of a flow that has only run from its file."""
        check_name("flow", name)
        standing = await releases.standing(*self._where, name)
        if not (versions := await releases.versions(*self._where, name)):
            raise switching.not_deployed(name)
        return Release(
            flow=name,
            current=standing.current if standing else None,
            previous=standing.earlier[-1] if standing and standing.earlier else None,
            canary=await measure(self._connection, name, standing) if standing else None,
            versions=[_version(row, standing) for row in versions],
            changes=[_change(row) for row in await releases.changes(*self._where, name, CHANGES)],
        )

    async def all(self) -> list[Release]:
        """Every flow that has met the gate, by name."""
        return [await self.get(name) for name in await releases.names_with_changes(*self._where)]

    async def report(self, name: str, change: int) -> GateReport:
        """What the gate said at a change. Findings go when their runs are pruned; the counts stay."""
        check_name("flow", name)
        encoded, findings = await releases.report(*self._where, name, change)
        if encoded is None:
            raise PerdureError("unknown_report", f"'{name}' has no change {change} with a report.")
        report = GateReport.model_validate_json(encoded)
        report.findings += map(Finding.model_validate_json, findings)
        return report

    def _hold(self, name: str) -> AbstractAsyncContextManager[Held]:
        check_name("flow", name)
        return releases.hold(*self._where, name)

    async def _program(self, version: str) -> Program:
        return await runs.program(self._connection.database, version)

    async def _without_gate(
        self, program: Program, standing: Standing | None, percent: int | None, by: str
    ) -> Change | None:
        """Deploying the canary again widens or promotes it, and deploying the current version changes nothing."""
        name, version = program.flow.name, program.version
        if standing is None:
            if percent is not None:
                raise PerdureError(
                    "not_deployed", f"A canary needs a current version. Deploy '{name}' without one first."
                )
            return None
        if version == standing.canary:
            return await (self.promote(name, by=by) if percent is None else self.widen(name, percent, by=by))
        if standing.canary is not None:
            raise PerdureError(
                "canary_open", f"'{name}' has the canary {standing.canary}. Promote it or roll it back first."
            )
        return (
            switching.change(name, action="unchanged", version=version, by=by) if version == standing.current else None
        )

    def _cases(self, flow: choosing.FlowSource, name: str) -> list[Path]:
        """Those beside its file. A flow built in Python has the ones that a file of its name would."""
        config = self._connection.config
        if isinstance(flow, str | Path):
            return find_cases(config, [flow_file(flow, config)])
        return sorted(path for path in (config.root / FOLDER / f"{name}.cases").glob("*") if path.suffix in SUFFIXES)


def _checked(by: str | None, reason: str | None = None, percent: int | None = None) -> str:
    check_name("name", by)
    if reason is not None and (len(reason) > REASON_CHARS or reason != reason.encode(errors="replace").decode()):
        raise InvalidError("invalid_input", f"A reason is text of at most {REASON_CHARS:,} characters.")
    if percent is not None and not (isinstance(percent, int) and 1 <= percent <= 100):
        raise InvalidError("invalid_input", "A canary's share is a whole percentage, from 1 to 100.")
    return by or whoami()


def _change(row: Any) -> Change:
    report = row["report"] and GateReport.model_validate_json(row["report"]).model_copy(update={"findings": []})
    return Change.model_validate({**row, "reason": row["reason"] and decode(row["reason"]), "report": report})


def _version(row: Any, standing: Standing | None) -> Version:
    released = row["action"] in ("deployed", "canary")
    state, share = "rolled_back" if row["rolled_back"] else "retired" if released else row["action"] or "undeployed", 0
    if standing is not None and row["version"] == standing.current:
        state, share = "current", 100 - standing.percent
    elif standing is not None and row["version"] == standing.canary:
        state, share = "canary", standing.percent
    deployed = {"deployed_at": row["at"] if released else None, "deployed_by": row["by"] if released else None}
    return Version.model_validate({**row, **deployed, "state": state, "share": share})
