"""The main job, on real Temporal and Postgres."""

import json

import pytest

from tests.kit.project import until

INPUTS = {"message": "It broke. I want my 40 dollars back.", "order": "A-17"}


@pytest.fixture
def refund(project, model):
    project.copy_examples()
    project.spawn_worker()
    model.script({"label": "refund", "confidence": 0.9}, {"amount": 40, "reason": "broke"})
    return lambda: [json.loads(path.read_text()) for path in project.root.glob("files/payments/*")]


async def start(client):
    await until(client.workers)
    return await client.run("refund", INPUTS)


async def test_an_approved_refund_is_paid_once_with_the_edited_amount(refund, client, model):
    run = await start(client)
    (request,) = run.waiting
    assert (run.status, request.title, request.data) == ("waiting", "Refund 40 on order A-17?", {"amount": 40})
    assert [(e.does, e.args) for e in request.effects] == [
        ("activities.billing.refund", {"order": "A-17", "amount": 40})
    ]
    assert [(passed.step, passed.exits) for passed in request.trail] == [("intent", ["refund"]), ("claim", [])]
    assert refund() == []

    assert (await client.approve(run, by="lead", data={"amount": 25.5})).status == "counted"
    run = await client.wait(run)

    (payment,) = refund()
    assert payment["amount"] == 25.5
    assert (run.status, run.outputs) == ("completed", {"reply": f"Refunded. Receipt {payment['receipt']}."})
    assert run.skipped["explain"] == "intent left by refund"
    assert run.usage.calls == len(model.requests) == 2


async def test_a_rejection_pays_nothing(refund, client):
    run = await start(client)
    await client.reject(run, by="lead", comment="too late")
    run = await client.wait(run)
    assert (run.status, run.outputs, refund()) == ("completed", {"reply": "Sorry: too late"}, [])
