"""Builds of a project's code, on Temporal's Worker Deployment Versioning. A run stays on the build that began it."""

import asyncio
import re
import secrets
import time
from datetime import UTC, timedelta
from typing import Any

from google.protobuf.field_mask_pb2 import FieldMask
from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.deployment.v1 import WorkerDeploymentVersion as VersionMessage
from temporalio.api.workflow.v1 import VersioningOverride, WorkflowExecutionOptions
from temporalio.api.workflowservice import v1 as service
from temporalio.client import WorkflowFailureError
from temporalio.common import PinnedVersioningOverride, RawValue, WorkerDeploymentVersion
from temporalio.service import RPCError, RPCStatusCode

from perdure import wire
from perdure.deploys.code import check_code
from perdure.errors import InvalidError, PerdureError
from perdure.releases.views import Build, CodeReport
from perdure.starter.arguments import explaining_arguments
from perdure.starter.connection import Connection, explained
from perdure.starter.starting import check_name, whoami

ANSWER_SECONDS = 30


def version_of(queue: str, build: str) -> WorkerDeploymentVersion:
    if not re.fullmatch(r"[A-Za-z0-9][\w.+-]{0,99}", build, re.ASCII):
        rule = "Use up to 100 letters, digits, '_', '.', '+' and '-', such as a commit or an image's tag."
        raise InvalidError("invalid_input", f"{build[:60]!r} can't be the name of a build. {rule}")
    return WorkerDeploymentVersion(re.sub(r"[^\w-]", "-", queue), build)


@explaining_arguments
class Builds:
    """A worker belongs to the build that PERDURE_BUILD names."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._service = connection.temporal.workflow_service
        self._deployment = version_of(connection.queue, "0").deployment_name
        self._names: dict[str, Any] = {"namespace": connection.temporal.namespace, "deployment_name": self._deployment}

    async def all(self) -> list[Build]:
        """The newest first. Temporal's count of open runs lags by a moment."""
        with explained():
            try:
                found = await self._service.describe_worker_deployment(
                    service.DescribeWorkerDeploymentRequest(**self._names), retry=True
                )
            except RPCError as error:
                if error.status == RPCStatusCode.NOT_FOUND:
                    return []
                raise
        info = found.worker_deployment_info
        builds = [await self._view(summary, info.routing_config) for summary in info.version_summaries]
        return sorted(builds, key=lambda build: build.since, reverse=True)

    async def check(self, build: str | None = None) -> CodeReport:
        """Replay the open runs on a build's own workers; or, with no build, on the code of this process."""
        if build is None:
            return await check_code(self._connection)
        await self._await_worker(build)
        return CodeReport.model_validate_json(await self._ask(build, in_full=True))

    async def ramp(self, build: str, percent: int, *, accept: bool = False, by: str | None = None) -> list[Build]:
        """Send a share of new runs to a build, if its check passes. 0 ends the ramp, with no check."""
        if not 0 <= percent <= 100:
            raise InvalidError("invalid_input", "A build's share is a percentage, from 0 to 100.")
        check_name("name", by)
        states = {one.build: one.state for one in await self.all()}
        if states.get(build) == "current":
            raise PerdureError("is_current", f"Build '{build}' is the current one, and takes all that no ramp does.")
        if percent:
            await self._admit(build, accept)
        elif states.get(build) != "ramping":
            raise PerdureError("not_ramping", f"Build '{build}' is not ramping.")
        request = service.SetWorkerDeploymentRampingVersionRequest(
            **self._names, build_id=build if percent else "", percentage=percent, identity=by or whoami()
        )
        with explained():
            await self._service.set_worker_deployment_ramping_version(request, retry=True)
        return await self.all()

    async def promote(self, build: str, *, accept: bool = False, by: str | None = None) -> list[Build]:
        """Send all new runs to a build, if its check passes. Promoting an earlier one is the way back."""
        check_name("name", by)
        await self._admit(build, accept)
        request = service.SetWorkerDeploymentCurrentVersionRequest(
            **self._names, build_id=build, identity=by or whoami()
        )
        with explained():
            await self._service.set_worker_deployment_current_version(request, retry=True)
        return await self.all()

    async def drain(self, build: str, *, by: str | None = None) -> list[str]:
        """Hand a build's open runs to the current build, if that one's check passes, and give their ids."""
        check_name("name", by)
        builds = {one.build: one for one in await self.all()}
        current = next((one.build for one in builds.values() if one.state == "current"), None)
        if build not in builds:
            raise _unknown(build)
        if current is None or builds[build].state in ("current", "ramping"):
            raise PerdureError("takes_runs", f"Promote another build before draining '{build}', and end its ramp.")
        await self._admit(current, accept=False)
        pinned = VersioningOverride.PinnedOverride(
            behavior=VersioningOverride.PINNED_OVERRIDE_BEHAVIOR_PINNED,
            version=VersionMessage(deployment_name=self._deployment, build_id=current),
        )
        with explained():
            ids = [found.id async for found in self._connection.temporal.list_workflows(self._open_on(build))]
            return [run for run in ids if await self._pin(run, VersioningOverride(pinned=pinned), by or whoami())]

    async def _pin(self, run: str, override: VersioningOverride, by: str) -> bool:
        request = service.UpdateWorkflowExecutionOptionsRequest(
            namespace=self._names["namespace"],
            workflow_execution=WorkflowExecution(workflow_id=run),
            workflow_execution_options=WorkflowExecutionOptions(versioning_override=override),
            update_mask=FieldMask(paths=["versioning_override"]),
            identity=by,
        )
        try:
            await self._service.update_workflow_execution_options(request, retry=True)
        except RPCError as error:
            # It has just ended.
            if error.status == RPCStatusCode.NOT_FOUND:
                return False
            raise
        return True

    async def _admit(self, build: str, accept: bool) -> None:
        if accept:
            await self._await_worker(build)
        elif not (report := await self.check(build)).ok:
            lines = [f"Build '{build}' does not fit what is running:", *map(str, report.misfits[:10])]
            raise PerdureError("build_refused", "\n  ".join(lines))

    async def _await_worker(self, build: str) -> None:
        """Temporal learns of a build a moment after its first worker starts."""
        deadline = time.monotonic() + ANSWER_SECONDS
        while True:
            try:
                await self._ask(build, in_full=False)
            except PerdureError as error:
                if error.code != "unknown_build" or time.monotonic() > deadline:
                    raise
                await asyncio.sleep(0.25)
            else:
                return

    async def _ask(self, build: str, *, in_full: bool) -> bytes:
        queue = self._connection.queue
        with explained():
            try:
                answer: RawValue = await self._connection.temporal.execute_workflow(
                    wire.CHECK,
                    in_full,
                    id=f"{queue}/check/{secrets.token_hex(8)}",
                    task_queue=queue,
                    result_type=RawValue,
                    execution_timeout=timedelta(hours=6) if in_full else timedelta(seconds=ANSWER_SECONDS),
                    versioning_override=PinnedVersioningOverride(version_of(queue, build)),
                )
            except RPCError as error:
                if error.status == RPCStatusCode.FAILED_PRECONDITION:
                    raise _unknown(build) from None
                raise
            except WorkflowFailureError as failure:
                if not in_full:
                    raise _unknown(build) from None
                cause = failure.cause.__cause__ or failure.cause
                raise PerdureError("check_failed", f"Build '{build}' could not finish its check: {cause}") from None
        return answer.payload.data

    def _open_on(self, build: str) -> str:
        version = f"TemporalWorkerDeploymentVersion = '{self._deployment}:{build}'"
        return f"{version} AND WorkflowType = '{wire.RUN}' AND ExecutionStatus = 'Running'"

    async def _view(self, summary: Any, routing: Any) -> Build:
        build, ramped = summary.deployment_version.build_id, round(routing.ramping_version_percentage)
        with explained():
            still_open = (await self._connection.temporal.count_workflows(self._open_on(build))).count
        if build == routing.current_deployment_version.build_id:
            state, share = "current", 100 - ramped
        elif build == routing.ramping_deployment_version.build_id:
            state, share = "ramping", ramped
        else:
            state, share = "draining" if still_open else "idle", 0
        since = summary.create_time.ToDatetime(UTC)
        return Build.model_validate(
            {"build": build, "state": state, "share": share, "open": still_open, "since": since}
        )


def _unknown(build: str) -> PerdureError:
    return PerdureError("unknown_build", f"No worker of build '{build}' is up. Start one with PERDURE_BUILD={build}.")
