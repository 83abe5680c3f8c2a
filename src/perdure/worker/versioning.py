"""A worker's part in releases: the build that it belongs to, the canary's watcher, moves, and the check of its code."""

import logging
from importlib.metadata import version
from typing import Any

from temporalio import activity
from temporalio.common import RawValue, VersioningBehavior
from temporalio.worker import WorkerDeploymentConfig

from perdure import wire
from perdure.core.plain import decode
from perdure.starter.connection import Connection
from perdure.starter.starting import own_build
from perdure.store import releases
from perdure.workflows.canary import CanaryWorkflow, UpgradingCanaryWorkflow
from perdure.workflows.check import CheckWorkflow

logger = logging.getLogger("perdure")

WATCHER = "canary watcher"


class Versioning:
    """`deploys` is imported where it is used: it brings the replay with it, and most workers never need that."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._build = own_build()
        self.workflows: list[type] = [UpgradingCanaryWorkflow if self._build else CanaryWorkflow, CheckWorkflow]
        self.activities: list[Any] = [self.judge_canary, self.moved, self.check_code]

    @staticmethod
    def unversioned() -> dict[str, Any]:
        # Given, it spares hashing every imported module at each start.
        return {"build_id": version("perdure")}

    def options(self) -> dict[str, Any]:
        """For a Temporal worker on the project's task queue."""
        if self._build is None:
            return self.unversioned()
        from perdure.deploys.builds import version_of

        own = version_of(self._connection.queue, self._build)
        return {"deployment_config": WorkerDeploymentConfig(own, True, VersioningBehavior.PINNED)}

    async def announce(self) -> None:
        """Runs would otherwise wait, with no word why."""
        if self._build is None:
            return
        from perdure.deploys.builds import Builds

        if not any(one.build == self._build and one.share for one in await Builds(self._connection).all()):
            logger.warning("Build %s takes no new runs until `perdure builds promote %s`.", self._build, self._build)

    @activity.defn(name=wire.JUDGE_CANARY)
    async def judge_canary(self, payload: RawValue) -> bool:
        """Whether it is still to be watched."""
        from perdure.deploys import switching
        from perdure.deploys.canary import measure

        connection, watched = self._connection, decode(payload.payload.data)
        where = connection.database, connection.queue, watched["flow"]
        # The deploy that began this watcher may not have committed yet.
        async with releases.hold(*where) as held:
            standing = held.standing
        if standing is None or standing.canary_change != watched["change"]:
            return False
        if (canary := await measure(connection, watched["flow"], standing)) is None or not canary.reasons:
            return True
        reason = " ".join(canary.reasons)
        async with releases.hold(*where) as held:
            if held.standing is not None and held.standing.canary_change == watched["change"]:
                await switching.roll_back(held, WATCHER, reason)
                logger.warning("Rolled back the canary %s of %s. %s", canary.version, watched["flow"], reason)
        return False

    @activity.defn(name=wire.MOVED)
    async def moved(self, payload: RawValue) -> None:
        await releases.pin(self._connection.database, *decode(payload.payload.data))

    @activity.defn(name=wire.CHECK_CODE)
    async def check_code(self, in_full: bool) -> RawValue:
        if not in_full:
            return wire.pack(b"null")
        from perdure.deploys.code import check_code

        return wire.pack((await check_code(self._connection, activity.heartbeat)).model_dump_json().encode())
