"""Asks the workers of one build whether their code fits the open runs."""

from datetime import timedelta

from temporalio import workflow
from temporalio.common import RawValue, RetryPolicy

from perdure import wire


@workflow.defn(name=wire.CHECK, sandboxed=False)
class CheckWorkflow:
    @workflow.run
    async def run(self, in_full: bool) -> RawValue:
        """Unless `in_full`, it only shows that a worker of the build is up."""
        report: RawValue = await workflow.execute_activity(
            wire.CHECK_CODE,
            in_full,
            result_type=RawValue,
            schedule_to_start_timeout=timedelta(seconds=60),
            start_to_close_timeout=timedelta(hours=6),
            heartbeat_timeout=timedelta(seconds=120),
            retry_policy=RetryPolicy(maximum_attempts=3),
        )
        return report
