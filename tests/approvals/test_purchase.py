"""The shipped purchase flow: over a simulated month, and through restarts of the real stack."""

import asyncio
import json

import pytest

from perdure.config import load_config
from perdure.core.effects import Outcome
from perdure.core.values import inline
from perdure.flows import load_flow
from tests.kit.project import REPO, until
from tests.kit.simulation import START, Simulation

DAY = 86400
INPUTS = {"item": "desk", "quantity": 4}
PRICES = {"north": 90, "east": 70, "west": 80}


def suppliers(call, request):
    args = request["args"]
    if request["tool"].endswith(".quote"):
        return {"supplier": args["supplier"], "unit_price": PRICES[args["supplier"]]}
    if request["tool"].endswith(".order"):
        return Outcome(value=inline({"id": "PO-1", "quantity": args["quantity"]}), wrote="key")
    return None


def ordered(seed):
    """One vote on day 1, the escalation on day 2, and an edit on day 3 that needs its own second vote."""
    program = load_flow("purchase", load_config(REPO))
    run = Simulation(program, INPUTS, suppliers, seed=seed, rollovers=0.3, starters=["operations"]).sleep(DAY)
    run.decide("review", by="operations").decide("review", by="director").decide("review", by="finance").sleep(2 * DAY)
    return run.decide("review", by="director", data={"quantity": 3}).sleep(DAY / 2).decide("review", by="legal")


def calls_of(run, tool):
    return [request["args"] for _, request in run.calls if request["tool"].endswith(f".{tool}")]


@pytest.mark.parametrize("seed", range(3))
def test_a_purchase_runs_over_thirty_days(seed):
    run = ordered(seed).sleep(26.5 * DAY)
    assert (run.status, run.now - START) == ("waiting", 30 * DAY)
    run.send("delivered", {"signed_by": "reception"})

    assert run.outputs == {"outcome": "Order PO-1 arrived, and reception signed for it."}
    assert [event.get("refused") for event in run.logged("decision")] == ["barred", "not_approver", None, None, None]
    assert calls_of(run, "order") == [{"supplier": "east", "item": "desk", "quantity": 3, "unit_price": 70}]
    notices = [(told["text"].split(":")[0], len(told["people"])) for told in calls_of(run, "tell")]
    assert notices == [("run (opened)", 3), ("run (due)", 3), ("run (escalated)", 4), ("run (due)", 4)]
    assert calls_of(run, "cancel_order") == []


def test_goods_that_never_come_call_off_the_order_and_tell_someone():
    run = ordered(0).sleep(60 * DAY)
    assert (run.status, run.error.node, run.error.code) == ("failed", "delivery", "expired")
    assert calls_of(run, "cancel_order") == [{"order": {"id": "PO-1", "quantity": 3}}]
    assert calls_of(run, "tell")[-1]["people"] == ["operations"]


async def test_a_purchase_survives_a_restart_of_the_whole_stack_at_every_wait(project, own_stack):
    project.copy_examples()
    flow = project.root / "workflows/purchase.yaml"
    flow.write_text(flow.read_text().replace("after: 2d", "after: 3s"))

    async def restarted(step):
        project.stop_processes()
        await asyncio.to_thread(own_stack.stop)
        project.spawn_worker()
        async with project.client() as client:
            await step(client)
            return await client.wait("p-1")

    async def vote_once_escalated(client):
        async def escalated():
            return "director" in (await client.get("p-1")).waiting[0].approvers

        await until(escalated)
        await client.approve("p-1", by="director")

    run = await restarted(lambda client: client.start("purchase", INPUTS, id="p-1"))
    assert [effect.args["quantity"] for effect in run.waiting[0].effects] == [4]
    run = await restarted(vote_once_escalated)
    assert [vote.by for vote in run.waiting[0].votes] == ["director"]
    run = await restarted(lambda client: client.approve("p-1", by="legal"))
    assert run.awaiting == ["delivered"]
    run = await restarted(lambda client: client.send("p-1", "delivered", {"signed_by": "reception"}))

    (order,) = [json.loads(path.read_text()) for path in project.root.glob("files/orders/*")]
    assert run.outputs == {"outcome": f"Order {order['id']} arrived, and reception signed for it."}
    assert (order["quantity"], order["cancelled"]) == (4, False)
    notices = sorted(path.read_text().split("(")[1].split(")")[0] for path in project.root.glob("files/outbox/*"))
    assert notices == ["escalated", "opened"]
