"""One chaos run, from an empty folder to its findings."""

import asyncio
import os
import secrets
import signal
import time
import traceback
from collections import Counter
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from itertools import count
from unittest.mock import patch

from perdure import Client
from perdure.starter.starting import await_close
from perdure.testing import ScriptedModel
from tests.chaos import ledger, stored, verdicts
from tests.chaos.cluster import PROJECT, Cluster
from tests.chaos.model import Unreliable
from tests.chaos.people import Job, see_through
from tests.conftest import KEPT, OUTSIDE_SETTINGS

STUCK_SECONDS = 120
"""With no fault under way and nothing new in the ledger. A slow machine still adds to it."""


@dataclass
class Plan:
    seed: int = 1
    runs: int = 1000
    workers: int = 3
    at_once: int = 30
    pause: float = 6
    """The mean seconds between two faults of processes, or 0 for no such faults."""
    encrypt: bool = False
    plants: tuple[str, ...] = ()


@dataclass
class Trial:
    plan: Plan
    cluster: Cluster
    client: Client
    ended: list = field(default_factory=list)
    findings: list = field(default_factory=list)

    async def work(self, more):
        """See jobs through for as long as `more(number)` says."""
        flows = {path.stem: self.client.load(path) for path in (PROJECT / "workflows").iterdir()}
        numbers, under_way = count(), set()

        async def user():
            while more(number := next(numbers)):
                under_way.add(job := Job.numbered(self.plan.seed, number))
                try:
                    self.ended.extend([(job, run) for run in await see_through(self.client, flows, job)])
                except Exception:
                    self.findings.append(f"error: {job.name} met {traceback.format_exc(limit=-4)}")
                under_way.remove(job)

        users = [asyncio.create_task(user()) for _ in range(self.plan.at_once)]
        while (await asyncio.wait(users, timeout=1))[1]:
            if time.time() - ledger.path().stat().st_mtime > STUCK_SECONDS:
                self.findings += [f"stuck: {job.name}" for job in under_way]
                for task in users:
                    task.cancel()

    async def judge_ledger(self):
        entries = ledger.entries()
        self.findings += [f"crashed: worker {name}" for name in self.cluster.crashed]
        self.findings += verdicts.wrong_ends(self.ended, entries)
        self.findings += verdicts.repeats(entries, await stored.saved_times(self.client.connection.database))
        self.findings += [*verdicts.second_writes(entries), *verdicts.unapproved(entries)]


@asynccontextmanager
async def trial(folder, plan):
    # Nothing of the caller's own may be reached, let alone killed.
    settings = {
        name: value for name, value in os.environ.items() if name in KEPT or not name.startswith(OUTSIDE_SETTINGS)
    }
    settings |= {"CHAOS_LEDGER": str(folder / "ledger.jsonl"), "PERDURE_MODEL": "scripted"}
    settings |= {"OPENAI_API_KEY": f"sk-{secrets.token_hex(20)}", "BANK_TOKEN": secrets.token_hex(20)}
    settings |= {"OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "true"}
    settings |= {"PERDURE_ENCRYPTION_KEY": secrets.token_hex(32)} if plan.encrypt else {}
    with patch.dict(os.environ, settings, clear=True), ScriptedModel() as model:
        ledger.path().touch()
        model.respond = Unreliable(model, plan.seed)
        cluster = Cluster(folder, model.url, plan.workers, plan.plants)
        try:
            # Given by address, so that no worker starts a server that the run has stopped.
            os.environ["TEMPORAL_ADDRESS"], os.environ["PERDURE_DATABASE_URL"] = cluster.stack.ensure_services()
            async with Client(PROJECT) as client:
                async with client.connection.database.transaction() as connection:
                    await connection.execute(stored.WITNESS)
                for seat in range(plan.workers):
                    cluster.spawn(seat)
                yield Trial(plan, cluster, client)
        finally:
            cluster.stop_workers(signal.SIGKILL)
            cluster.stack.stop()


async def chaos(folder, plan):
    """Gives the findings, and a count of all that happened."""
    async with trial(folder, plan) as tried:
        cluster, connection, enough = tried.cluster, tried.client.connection, asyncio.Event()
        supervisor = asyncio.create_task(cluster.supervise())
        faults = asyncio.create_task(cluster.disturb(plan.seed, plan.pause, enough) if plan.pause else enough.wait())
        jobs = next(jobs for jobs in count() if jobs + jobs // 6 >= plan.runs)

        def more(number):
            """Jobs keep coming until the round of faults is over, so that none strikes an idle system."""
            if number >= jobs - plan.at_once:
                enough.set()
            return number < jobs or (bool(plan.pause) and not faults.done())

        await tried.work(more)
        enough.set()
        await faults
        for _, run in tried.ended:
            await await_close(connection, run.id)
        supervisor.cancel()
        await asyncio.to_thread(cluster.stop_workers, signal.SIGTERM)
        await tried.judge_ledger()
        planted = [os.environ.get(name) for name in ("OPENAI_API_KEY", "BANK_TOKEN", "PERDURE_ENCRYPTION_KEY")]
        signs = dict.fromkeys(["history", "table events", "table journal", ".spans"], b"I say (")
        search = stored.Search(filter(None, planted), signs | {".log": b"is up"})
        runs = [run for _, run in tried.ended]
        tried.findings += [line async for line in stored.disagreements(connection, runs, search)]
        await search.look_in_tables(connection.database)
        search.look_in_files(folder)
        return [*tried.findings, *search.findings()], _tally(len(runs))


def _tally(runs):
    counts = Counter(runs=runs)
    for entry in ledger.entries():
        what, label = entry["what"], entry["label"]
        if what in ("kill", "freeze", "restart"):
            what += f" {label if label.isalpha() else 'worker'}"
        counts[f"model {entry['trouble']}" if entry.get("trouble") else what] += 1
    return counts
