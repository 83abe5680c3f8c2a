"""A Temporal workflow as a user would write it. The sandbox imports this module afresh for each run."""

from temporalio import workflow

from perdure import run_flow


@workflow.defn
class Parent:
    @workflow.run
    async def run(self, flow: str, inputs: dict | None, task_queue: str) -> dict:
        return await run_flow(flow, inputs, task_queue=task_queue, id=f"{workflow.info().workflow_id}-flow")
