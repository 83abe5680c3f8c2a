"""Whether the installed code can serve the open runs and the deployed flows."""

import asyncio
from collections.abc import Callable, Sequence

from perdure.config import Config
from perdure.core.flow import Program
from perdure.errors import PerdureError
from perdure.flows.document import Document
from perdure.flows.program import check_program
from perdure.flows.source import Source
from perdure.releases import histories
from perdure.releases.recording import Recording, load
from perdure.releases.replaying import disagreements, replay
from perdure.releases.views import CodeReport, Misfit
from perdure.starter.connection import Connection
from perdure.store import releases, runs, samples
from perdure.store.database import StoreUnavailable

BATCH = 50
MOST_MISFITS = 100


async def check_code(connection: Connection, progress: Callable[[], object] = lambda: None) -> CodeReport:
    database, queue = connection.database, connection.queue
    misfits: list[Misfit] = []
    versions: dict[str, bool] = {}
    count, after = 0, ""

    async def fits(version: str) -> bool:
        if version not in versions:
            try:
                problems = await asyncio.to_thread(recheck, await runs.program(database, version), connection.config)
            except ValueError as error:
                problems = [f"This code can't read the flow: {str(error)[:300]}"]
            versions[version] = not problems
            misfits.extend(Misfit(version=version, message=problem) for problem in problems)
        return versions[version]

    for name in await releases.names(database, queue):
        if standing := await releases.standing(database, queue, name):
            for version in filter(None, (standing.current, standing.canary)):
                await fits(version)
    while rows := await samples.open_runs(database, queue, after, BATCH):
        count, after = count + len(rows), rows[-1].id
        misfits += await _replayed(connection, await load(database, [row for row in rows if await fits(row.version)]))
        progress()
    return CodeReport(ok=not misfits, runs=count, versions=len(versions), misfits=misfits[:MOST_MISFITS])


def recheck(program: Program, config: Config) -> list[str]:
    """What the checker says of a stored version, given today's tools and settings."""
    sources = {key: Source(flow, Document(flow.name), config.root.resolve()) for key, flow in program.flows.items()}
    for key, links in program.links.items():
        sources[key].links = {written: sources[target] for written, target in links.items()}
    check_program(sources[program.root], config)
    return [str(problem)[:1000] for source in sources.values() for problem in source.problems()]


async def _replayed(connection: Connection, recordings: Sequence[Recording]) -> list[Misfit]:
    """Each run's log through the core, and the history that a worker would replay through Temporal's Replayer."""
    found = await asyncio.gather(*(histories.fetch(connection, recording.id, [None]) for recording in recordings))
    replayed = {one.execution: one for one in await histories.replay_histories([h for some in found for h in some])}
    misfits = []
    for recording, fetched in zip(recordings, found, strict=True):
        own = [replayed[history.run_id] for history in fetched if history.run_id in replayed]
        try:
            faults = histories.contradictions(recording, own) or disagreements(recording, await replay(recording))
        except StoreUnavailable:
            raise
        except PerdureError as error:
            faults = [error.message]
        misfits += [Misfit(version=recording.program.version, run=recording.id, message=one) for one in faults[:1]]
    return misfits
