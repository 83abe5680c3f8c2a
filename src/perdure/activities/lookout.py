"""Notices what waits for a run while its workflow task is open. Temporal tells a worker only when the task ends."""

from datetime import timedelta

from cachetools import TTLCache
from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.enums.v1 import WorkflowExecutionStatus
from temporalio.api.workflowservice.v1 import DescribeWorkflowExecutionRequest
from temporalio.service import RPCError

from perdure.activities.services import Services
from perdure.activities.strain import Strain

LOOK_SECONDS = 1.0
_ANSWER_WITHIN = timedelta(seconds=2)


class Lookout:
    """Our own client announces what it sends. For a cancellation by any other, Temporal is asked."""

    def __init__(self, services: Services, strain: Strain) -> None:
        self._services = services
        self._strain = strain
        self._asked: TTLCache[str, bool] = TTLCache(10_000, ttl=LOOK_SECONDS)
        self._ending: TTLCache[str, bool] = TTLCache(10_000, ttl=10)

    def has_news(self, run: str, open_for: float) -> bool:
        """As far as is known now. `open_for` is the age of the run's workflow task."""
        if run in self._ending or self._services.changes.may_be_signalled(run):
            return True
        # Asking would add to a strain. The task ends soon enough by itself.
        if open_for >= LOOK_SECONDS and run not in self._asked and self._strain.level < 1:
            self._asked[run] = True
            self._services.spawn(self._look(run))
        return False

    async def _look(self, run: str) -> None:
        temporal = self._services.temporal
        request = DescribeWorkflowExecutionRequest(
            namespace=temporal.namespace, execution=WorkflowExecution(workflow_id=run)
        )
        try:
            found = await temporal.workflow_service.describe_workflow_execution(request, timeout=_ANSWER_WITHIN)
        except RPCError:
            found = None
        if (
            found is None
            or found.workflow_extended_info.cancel_requested
            or found.workflow_execution_info.status != WorkflowExecutionStatus.WORKFLOW_EXECUTION_STATUS_RUNNING
        ):
            self._ending[run] = True
