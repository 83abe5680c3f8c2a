"""What the release API returns: gate reports, changes, versions, and a canary beside the current version."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

Action = Literal["deployed", "canary", "widened", "promoted", "rolled_back", "refused", "checked", "unchanged"]


class Finding(BaseModel):
    """What the gate saw in one run; or, with no `run`, in the graph. All but `unjudged` and `changed` refuse."""

    run: str | None = None
    kind: Literal["fails", "approvals", "write", "unjudged", "changed"]
    place: str
    message: str
    before: Any = None
    after: Any = None


class FailedCase(BaseModel):
    name: str
    problems: list[str]


class GateReport(BaseModel):
    """Each of the `runs` is counted once: `same`, `changed` (harmlessly), `refused` or `unjudged`.

    `followed` is how many were replayed as far as they had really gone. `findings` holds the first of each kind.
    """

    flow: str
    version: str
    verdict: Literal["passed", "unjudged", "refused"]
    live: bool = False
    cases: int = 0
    failed_cases: list[FailedCase] = []
    runs: int = 0
    followed: int = 0
    same: int = 0
    changed: int = 0
    refused: int = 0
    unjudged: int = 0
    findings: list[Finding] = []
    seconds: float = 0


class Change(BaseModel):
    """One entry in a flow's history. `accepted` says that `by` overrode the gate.

    A dry run (`checked`) and a deploy of what is already there (`unchanged`) are not kept, and have no `id`.
    """

    id: int | None = None
    flow: str
    action: Action
    version: str
    replaced: str | None = None
    percent: int | None = None
    by: str
    at: datetime
    accepted: bool = False
    reason: str | None = None
    report: GateReport | None = None


class Watch(BaseModel, extra="forbid"):
    """When a canary is rolled back. `cost` and `time` are how many times the current version's they may be."""

    min_runs: int = Field(20, ge=3, le=500)
    every: float = Field(30, ge=0.1, le=86_400)
    cost: float = Field(1.25, ge=1, le=1000)
    time: float = Field(1.5, ge=1, le=1000)


class Figures(BaseModel):
    """Of a version's latest runs, forks and those under way left out. `rejected` is out of `decided`.

    `cost`, `tokens` and `seconds` are means over `completed` runs. Waiting for people or events is not counted.
    """

    version: str
    runs: int
    failed: int
    completed: int
    decided: int
    rejected: int
    cost: float | None
    tokens: float | None
    seconds: float | None


class Canary(BaseModel):
    """`verdict` is `too_few` until both versions have `watch.min_runs` runs. `reasons` say what is worse."""

    version: str
    percent: int
    since: datetime
    watch: Watch
    figures: Figures
    current: Figures
    verdict: Literal["too_few", "no_worse", "worse"]
    reasons: list[str]


class Version(BaseModel):
    """`share` is its percentage of new runs. `deployed_at` is empty for one that only ever ran from a file."""

    version: str
    state: Literal["current", "canary", "retired", "rolled_back", "refused", "undeployed"]
    share: int
    deployed_at: datetime | None
    deployed_by: str | None
    runs: int
    open: int


class Release(BaseModel):
    """`previous` is where a rollback would go once there is no canary. The newest come first in both lists."""

    flow: str
    current: str | None
    previous: str | None
    canary: Canary | None
    versions: list[Version]
    changes: list[Change]


class Misfit(BaseModel):
    """A version that the code can't serve, or one `run` of it that does not replay."""

    version: str
    run: str | None = None
    message: str

    def __str__(self) -> str:
        return f"run {self.run}: {self.message}" if self.run else f"version {self.version} of {self.message}"


class CodeReport(BaseModel):
    """Of the open `runs`, and of the `versions` that they are on or that are deployed."""

    ok: bool
    runs: int
    versions: int
    misfits: list[Misfit]


class Build(BaseModel):
    """`share` is its percentage of new runs. The workers of an `idle` one can be stopped."""

    build: str
    state: Literal["current", "ramping", "draining", "idle"]
    share: int
    open: int
    since: datetime
