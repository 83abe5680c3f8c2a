"""Starts each job and sees it through, as its user and its approver would."""

import asyncio
import random
from dataclasses import dataclass

from perdure import PerdureError
from tests.chaos import ledger
from tests.chaos.model import PAYING_TURN, TURNS

KINDS = ("chain", "approval", "agent", "map", "repair", "fork")


@dataclass(frozen=True)
class Job:
    name: str
    kind: str
    agree: bool
    items: int

    @classmethod
    def numbered(cls, seed, number):
        luck = random.Random(f"{seed} {number}")
        kind, lap = KINDS[number % len(KINDS)], number // len(KINDS)
        return cls(f"{kind}{number}", kind, lap % 3 != 0, luck.choice([2, 3, 5, 14]))

    def labels(self, run):
        """The calls whose answers the run must end with."""
        turns = [f"turn{n}{call}" for n in range(TURNS) for call in ("", ".0", ".1") if n != PAYING_TURN or not call]
        steps = {
            "approval": ["claim", *["pay"] * self.agree],
            "agent": [*turns, f"turn{TURNS}", *[f"turn{PAYING_TURN}.pay"] * self.agree],
            "map": [f"{step}{n}" for n in range(self.items) for step in ("think", "save")],
            "repair": ["careless", "mail", "close"],
        }.get(self.kind, ["draft", "look", "save", "mail", "close" if run == self.name else "other"])
        return {f"{self.name}/{step}" for step in steps}


async def insist(act, *arguments, **options):
    """Try again through an outage. Any other error is the product's fault."""
    while True:
        try:
            return await act(*arguments, **options)
        except PerdureError as error:
            if error.code not in ("no_database", "no_temporal", "closing"):
                raise
        await asyncio.sleep(0.5)


async def see_through(client, flows, job):
    """Gives the runs that the job ended with."""
    flow = "chain" if job.kind == "fork" else job.kind
    more = {"chain": {"last": "close"}, "map": {"items": list(range(job.items))}}.get(flow, {})
    ledger.note("started", job.name)
    await insist(client.start, flows[flow], {"job": job.name, **more}, id=job.name)
    runs = [await _attend(client, job, job.name)]
    if job.kind == "repair" and runs[0].error and runs[0].error.node == "broken":
        ledger.note("repaired", f"{job.name}/repaired")
        await insist(_retry_once, client, job.name)
        runs = [await _attend(client, job, job.name)]
    if job.kind == "fork":
        fork = await insist(client.fork, job.name, inputs={"last": "other"}, id=f"{job.name}-fork")
        runs.append(await _attend(client, job, fork.id))
    return runs


async def _retry_once(client, run):
    if (await client.get(run)).attempt == 1:
        await client.retry(run)


async def _attend(client, job, run_id):
    while not (run := await insist(client.wait, run_id)).is_over:
        for request in run.waiting:
            await insist(_decide, client, job, request)
        await asyncio.sleep(0.05 if run.waiting else 0.3)
    ledger.note("ended", run_id, said=ledger.TOKEN.findall(str(run.outputs)))
    return run


async def _decide(client, job, request):
    label = request.data.get("label") or request.data["args"]["label"]
    if request.kind != "write":
        decision, data = "approved" if job.agree else "rejected", None
    elif made := [entry for entry in ledger.entries(label) if "nonce" in entry]:
        decision, data = "done", ledger.token(label, made[0]["nonce"])
    else:
        decision, data = "again", None
    ledger.note(decision, label)
    receipt = await client.decide(request.run, decision, request, by="clerk", data=data)
    if receipt.status == "refused" and receipt.code != "not_open":
        raise AssertionError(f"{decision} on {request.id} was refused: {receipt.reason}")
