"""Watches one canary until it is promoted or rolled back."""

from datetime import timedelta

from temporalio import workflow
from temporalio.common import RawValue, RetryPolicy, VersioningBehavior

from perdure import wire
from perdure.core.plain import decode

LOOKS = 200
"""In one execution, which keeps its history short."""


@workflow.defn(name=wire.CANARY, sandboxed=False)
class CanaryWorkflow:
    @workflow.run
    async def run(self, canary: RawValue) -> None:
        for _ in range(LOOKS):
            await workflow.sleep(decode(canary.payload.data)["every"])
            if not await workflow.execute_activity(
                wire.JUDGE_CANARY,
                canary,
                start_to_close_timeout=timedelta(seconds=60),
                retry_policy=RetryPolicy(maximum_interval=timedelta(seconds=30)),
            ):
                return
        workflow.continue_as_new(canary)


@workflow.defn(name=wire.CANARY, sandboxed=False, versioning_behavior=VersioningBehavior.AUTO_UPGRADE)
class UpgradingCanaryWorkflow(CanaryWorkflow):
    """For workers that have a build. The watcher follows the current one, and so never keeps an old one alive."""

    @workflow.run
    async def run(self, canary: RawValue) -> None:
        await super().run(canary)
