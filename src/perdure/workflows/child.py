"""Runs a flow from a Temporal workflow of your own."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from temporalio import workflow

with workflow.unsafe.imports_passed_through():
    from perdure.wire import OUTPUTS, RUN


async def run_flow(
    flow: str,
    inputs: Mapping[str, Any] | None = None,
    *,
    task_queue: str,
    id: str | None = None,
    user: str | None = None,
) -> dict[str, Any]:
    """Run the flow as a child workflow, on the project's task queue, and give its outputs."""
    result = await workflow.execute_child_workflow(
        RUN,
        {"flow": flow, "inputs": dict(inputs or {}), "user": user, "by": user},
        id=id or f"flow-{workflow.uuid4().hex[:16]}",
        task_queue=task_queue,
        # Terminating it would cut off its writes and skip its undos.
        parent_close_policy=workflow.ParentClosePolicy.REQUEST_CANCEL,
    )
    if "stored" in result:
        fetch = workflow.execute_activity(
            OUTPUTS, result["stored"], task_queue=task_queue, start_to_close_timeout=timedelta(seconds=30)
        )
        return dict(await fetch)
    return dict(result["outputs"])
