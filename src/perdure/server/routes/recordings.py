"""Exporting, replaying and comparing runs, and a flow's cases. No write is ever made from here."""

import re
from typing import Any

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

from perdure.errors import InvalidError, PerdureError
from perdure.flows.loader import CASES
from perdure.releases import comparing, export, histories, replaying
from perdure.releases.comparing import Comparison, Difference, Verdict
from perdure.releases.outside import Outside
from perdure.releases.recording import Recording
from perdure.server import catalog
from perdure.server.context import Body, Connected, Segment, Served, needs
from perdure.server.replays import in_own_loop
from perdure.testing import cases, reports, running, saving

ROLE = "view"
router = APIRouter()
EDITOR = [needs("edit")]


class Replay(BaseModel):
    """`histories` were checked by Temporal's Replayer. Temporal has `forgotten` the others."""

    ok: bool
    faults: list[str]
    histories: int
    forgotten: int
    status: str
    path: list[str]
    outputs: Any


class Compared(BaseModel):
    run: str
    verdict: Verdict
    differences: list[Difference]
    unjudged: list[dict[str, Any]]


class NewCase(Body):
    name: str | None = Field(None, min_length=1, max_length=60, description="The default is the run's id.")


class SavedCase(BaseModel):
    file: str


class Trial(Body):
    live: bool = Field(False, description="Ask the real models, and call the tools that only read.")
    repeat: int = Field(1, ge=1, le=100)
    judge: str | None = None


class CaseResult(BaseModel):
    case: str
    passed: bool
    faults: list[str]
    unjudged: list[str]
    status: str | None = None
    path: list[str] = []
    outputs: Any = None


class CaseReport(BaseModel):
    cases: int
    passed: int
    pass_rate: float | None
    tool_success: float | None
    p95_seconds: float | None
    tokens: int
    cost: float | None
    results: list[CaseResult]


@router.get("/runs/{run}/export", response_class=Response, responses={200: {"content": {"application/json": {}}}})
async def export_run(client: Connected, run: Segment) -> Response:
    """The self-contained file that `perdure history` writes."""
    content = export.dump(await export.record(client.connection, run))
    name = re.sub(r"[^A-Za-z0-9_-]+", "-", run)
    return Response(content, 200, {"Content-Disposition": f'attachment; filename="{name}.json"'}, "application/json")


@router.post("/runs/{run}/rebuild-log", dependencies=[needs("admin")])
async def rebuild_log(client: Connected, run: Segment) -> int:
    """Writes the event log again from Temporal's history, and gives its length."""
    return await histories.rebuild_log(client.connection, run)


@router.get("/runs/{run}/replay")
async def replay_run(client: Connected, run: Segment) -> Replay:
    """Whether the run comes out the same from what it recorded."""
    recording = await export.record(client.connection, run)
    trace = await in_own_loop(lambda: replaying.replay(recording))
    faults = await histories.check_histories(recording) + replaying.disagreements(recording, trace)
    return Replay(
        ok=not faults,
        faults=faults,
        histories=len(recording.histories),
        forgotten=export.forgotten(recording),
        status=trace.status,
        path=trace.path,
        outputs=trace.outputs,
    )


@router.get("/runs/{run}/replay/{flow}")
async def replay_on_flow(site: Served, run: Segment, flow: Segment) -> Compared:
    """Where the flow's file would part from the run."""
    program = await catalog.load_file(site.client, flow)

    async def work(recording: Recording) -> Comparison:
        async with Outside(site.client.config) as outside:
            return await replaying.replay_against(recording, program, outside)

    comparison = await site.replays.apart(work, await site.client.connection.row(run))
    return Compared.model_validate(comparison.as_json())


@router.get("/runs/{run}/diff/{other}")
async def diff_runs(site: Served, run: Segment, other: Segment) -> Compared:
    async def work(first: Recording, second: Recording) -> Comparison:
        return await comparing.compare(second.id, await replaying.replay(first), await replaying.replay(second))

    rows = [await site.client.connection.row(one) for one in (run, other)]
    return Compared.model_validate((await site.replays.apart(work, *rows)).as_json())


@router.post("/runs/{run}/case", status_code=201, dependencies=EDITOR)
async def save_case(site: Served, run: Segment, body: NewCase) -> SavedCase:
    """Writes a case beside the flow's file. It holds the run's inputs and replies."""
    config, row = site.client.config, await site.client.connection.row(run)
    folder = (await catalog.file_of_flow(site.client, row.flow)).with_suffix(CASES)
    file = folder / (re.sub(r"[^\w-]+", "-", body.name or row.id)[:60] + ".yaml")

    async def work(recording: Recording) -> cases.Case:
        async with Outside(config) as outside:
            return await saving.case_of(recording, outside)

    case, shown = await site.replays.apart(work, row), file.relative_to(config.root).as_posix()
    if file.exists() or not file.resolve().is_relative_to(config.root):
        raise PerdureError("case_exists", f"{shown} exists. Give another name.")
    try:
        cases.write_case(file, case)
    except OSError as error:
        raise PerdureError("not_saved", f"{shown} can't be written: {error.strerror}.") from None
    return SavedCase(file=shown)


@router.post("/flows/{name}/test", dependencies=EDITOR)
async def run_cases(client: Connected, name: Segment, body: Trial) -> CaseReport:
    """Runs the cases that are kept beside the flow's file."""
    config = client.config
    if not (files := cases.find_cases(config, [catalog.flow_file(config, name)])):
        raise InvalidError("no_cases", f"'{name}' has no cases. Save a run as one.")
    results = await in_own_loop(
        lambda: running.run_files(config, files * body.repeat, live=body.live, judge=body.judge)
    )
    return CaseReport.model_validate(reports.as_json(results))
