"""Decisions, notices and events on real Temporal and Postgres."""

import asyncio
import json
import time

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from perdure import InvalidError
from tests.kit.project import until

REVIEW = """
nodes:
  review: {type: approval, title: "Pay?", data: {amount: 40}, SETTINGS}
  pay: {type: tool, after: review.approved, tool: kit.pay, args: {amount: "{{ review.data.amount }}"}}
outputs: {by: "{{ review.by }}"}
"""


def review(project, settings=""):
    return project.flow(REVIEW.replace("SETTINGS", settings))


def paid(project):
    return [entry["value"] for entry in project.ledger("pay")]


async def signal(client, run, name, *arguments):
    await client.connection.temporal.get_workflow_handle(run.id).signal(name, args=arguments)


def yes(by="ada", **more):
    return {"request": "review", "decision": "approved", "by": by, **more}


async def passed(moment):
    await until(lambda: time.time() > moment.timestamp() + 0.05)


async def test_the_temporal_command_line_decides(project, working, shared_stack):
    run = await working.run(review(project))
    command = ["workflow", "signal", "--address", shared_stack.temporal(), "--workflow-id", run.id]
    command += ["--name", "decision", "--input", json.dumps(yes(data={"amount": 12}))]
    process = await asyncio.create_subprocess_exec(shared_stack.program("temporal"), *command)
    assert await process.wait() == 0
    assert ((await working.wait(run)).outputs, paid(project)) == ({"by": "ada"}, [12])


async def test_malformed_repeated_and_stale_signals_change_nothing_and_are_all_in_the_trail(project, working):
    run = await working.run(review(project, "quorum: 2"))
    attempts = [
        ((), "malformed"),
        (("approved",), "malformed"),
        ((b"\xff\x00",), "malformed"),
        ((yes(), yes()), "malformed"),
        ((yes(dta={"amount": 1}),), "malformed"),
        ((yes(comment="x" * 300_000),), "malformed"),
        ((yes(request="re\0view"),), "not_open"),
        ((yes(decision="yes"),), "wrong_choice"),
        ((yes(id="a", data={"amount": 30}),), None),
        ((yes("bo", id="a"),), "repeated"),
        ((yes(),), "repeated"),
        ((yes("bo", revision=0),), "stale"),
    ]
    for arguments, _ in attempts:
        await signal(working, run, "decision", *arguments)
    await signal(working, run, "approve", yes("bo"))
    assert ((await working.wait(run)).status, paid(project)) == ("waiting", [])
    trail = [entry.refused for entry in await working.audit(run.id) if entry.action in ("decision", "signal")]
    assert trail == [*(code for _, code in attempts), "unknown_signal"]

    await working.approve(run, by="bo")
    assert ((await working.wait(run)).status, paid(project)) == ("completed", [30])


async def test_fifty_conflicting_decisions_give_one_outcome_and_fifty_true_replies(project, working):
    run = await working.run(review(project))
    sent = [("approved" if n % 2 else "rejected", f"person {n}", n) for n in range(50)]
    receipts = await asyncio.gather(
        *(working.decide(run, decision, "review", by=by, data={"amount": n}) for decision, by, n in sent)
    )
    assert sorted(receipt.status for receipt in receipts) == ["counted"] + ["refused"] * 49
    decision, by, amount = next(one for one, receipt in zip(sent, receipts, strict=True) if receipt.status == "counted")
    assert {receipt.reason for receipt in receipts} == {None, f"Request 'review' is closed: {decision}."}
    assert (await working.wait(run)).status == "completed"
    assert paid(project) == [amount] * (decision == "approved")
    trail = [entry for entry in await working.audit(run.id) if entry.action == "decision"]
    assert (len(trail), [entry.by for entry in trail if not entry.refused]) == (50, [by])


async def test_with_no_worker_up_a_timely_decision_counts_and_a_late_one_does_not(project, client):
    flow = review(project, "timeout: 4s, ends: expired")
    async with project.working() as working:
        timely, late = await asyncio.gather(working.run(flow), working.run(flow))
    await until(lambda: _no_workers(client))
    assert (await client.approve(timely, by="ada")).status == "queued"
    await passed(max(timely.waiting[0].deadline, late.waiting[0].deadline))
    assert (await client.approve(late, by="bo")).code == "late"
    await signal(client, late, "decision", yes("bo"))

    async with project.working() as working:
        outputs = [(await working.wait(run, to_end=True)).outputs for run in (timely, late)]
    assert (outputs, paid(project)) == ([{"by": "ada"}, {"by": None}], [40])
    (counted,) = [entry for entry in await client.audit(timely.id) if entry.action == "decision"]
    assert counted.at < timely.waiting[0].deadline


async def _no_workers(client):
    return not await client.workers()


async def test_groups_come_from_the_settings_and_the_starter_is_barred(project):
    project.settings('[groups]\nfinance = ["ada", "bo"]')
    async with project.working() as client:
        run = await client.wait(await client.start(review(project, "approvers: finance, bar_starter: true"), by="ada"))
        codes = [(await client.approve(run, by=name)).code for name in ("ada", "finance", "cy", "bo")]
        assert (codes, (await client.wait(run)).outputs) == (["barred", *["not_approver"] * 2, None], {"by": "bo"})


async def test_a_run_warns_while_too_few_people_may_approve_it(project):
    flow = review(project, "approvers: finance, quorum: 2, bar_starter: true")
    project.settings('[groups]\nfinance = ["ada", "bo"]')
    async with project.working() as client:
        stuck, sound = [await client.wait(await client.start(flow, by=name)) for name in ("Ada", "cy")]
        assert [(warning.node, warning.code) for warning in stuck.warnings] == [("review", "too_few_approvers")]
        assert "only bo may" in stuck.warnings[0].message
        assert sound.warnings == []
    project.settings('[groups]\nfinance = ["ada", "bo", "cy"]')
    async with project.working() as client:
        assert (await client.get(stuck.id)).warnings == []


async def test_each_item_of_a_map_warns_of_its_own_approvers(project):
    flow = project.flow("""
        nodes:
          each:
            type: map
            over: [ada, bo]
            nodes: {ok: {type: approval, title: "Pay?", approvers: "{{ item }}", bar_starter: true}}
    """)

    async def both_asked():
        return len((await client.get(run)).waiting) == 2

    async with project.working() as client:
        run = await client.start(flow, by="bo")
        await until(both_asked)
        assert [(w.node, w.code) for w in (await client.get(run)).warnings] == [("each.1.ok", "too_few_approvers")]


async def test_signals_that_race_continue_as_new_are_never_lost(project):
    project.settings("[limits]\nhistory_events = 20")
    flow = project.flow("""
        nodes:
          review: {type: approval, title: "Go?", quorum: 20}
          scans:
            type: loop
            max: 20
            nodes: {scan: {type: wait, event: scan}}
            result: "{{ (previous or []) + [scan] }}"
        outputs: {scans: "{{ scans }}", votes: "{{ review.votes | length }}"}
    """)
    async with project.working() as client:
        run = await client.run(flow)
        for number in range(20):
            await signal(client, run, "event", {"name": "scan", "data": number})
            await signal(client, run, "decision", yes(f"person {number}"))
            await asyncio.sleep(number % 4 * 0.02)
            if number % 5 == 0:
                await client.wait(run)
        assert (await client.wait(run)).outputs == {"scans": list(range(20)), "votes": 20}
        query = "SELECT count(*) FROM perdure.events WHERE run = $1 AND kind = 'execution'"
        assert await client.connection.database.value(query, run.id) > 3


async def test_requests_in_branches_items_rounds_and_sub_flows_are_apart_and_in_one_inbox(project, working):
    project.flow("nodes: {check: {type: ask, title: Name}}\noutputs: {name: '{{ check }}'}", "inner")
    flow = project.flow("""
        nodes:
          left: {type: approval, title: Left}
          items:
            type: map
            over: [1, 2]
            nodes:
              ok: {type: approval, title: "Item {{ item }}"}
              pay: {type: tool, after: ok, tool: kit.pay, args: {amount: "{{ item }}"}}
            result: "{{ pay.paid }}"
          rounds: {type: loop, max: 2, nodes: {more: {type: ask, title: "Round {{ round }}"}}, result: "{{ more }}"}
          sub: {type: flow, flow: inner}
        outputs: {items: "{{ items }}", rounds: "{{ rounds }}", sub: "{{ sub.name }}"}
    """)
    run = await working.run(flow)
    first = await working.requests(limit=2)
    inbox = {request.id: request for request in first + await working.requests(after=first[-1])}
    assert list(inbox.values()) == run.waiting
    assert inbox.keys() == {"left", "items.0.ok", "items.1.ok", "rounds.1.more", "sub.check"}
    assert [effect.args for effect in inbox["items.1.ok"].effects] == [{"amount": 2}]
    with pytest.raises(InvalidError, match="Name one"):
        await working.approve(run)

    await working.reject(run, "items.0.ok")
    for request in ("items.1.ok", "left"):
        await working.approve(run, request)
    for request in ("sub.check", "rounds.1.more", "rounds.2.more"):
        await working.wait(run)
        assert (await working.answer(run, request.upper(), request)).status == "counted"
    assert (await working.wait(run)).outputs == {"items": [None, 2], "rounds": "ROUNDS.2.MORE", "sub": "SUB.CHECK"}
    assert (paid(project), await working.requests()) == ([2], [])
    assert len({entry.request for entry in await working.audit(run.id) if entry.action == "asked"}) == 6


@pytest.fixture
async def webhook():
    received = []

    async def take(request):
        received.append((request.headers["Idempotency-Key"], await request.json()))
        return web.Response()

    app = web.Application()
    app.router.add_post("/", take)
    async with TestServer(app) as server:
        yield server.make_url("/"), received


async def test_a_webhook_and_a_tool_hear_of_opening_reminding_and_escalating(project, working, webhook):
    url, received = webhook
    hooks = f'[{{url: "{url}"}}, {{tool: kit.send, args: {{value: "{{{{ request.event }}}}"}}}}]'
    run = await working.start(
        review(project, f"approvers: ada, remind: 700ms, escalate: {{after: 1s, to: boss}}, notify: {hooks}")
    )
    events = {"opened", "due", "escalated"}
    await until(lambda: {body["event"] for _, body in received} == events == {e["value"] for e in project.ledger()})
    assert (await working.approve(run, by="boss")).status == "counted"
    await working.wait(run)

    about = {"id": "review", "run": run.id, "title": "Pay?", "data": {"amount": 40}, "deadline": None}
    assert {**about, "event": "opened", "approvers": ["ada"]} in [body for _, body in received]
    assert {**about, "event": "escalated", "approvers": ["ada", "boss"]} in [body for _, body in received]
    assert len({key for key, _ in received}) == len(received)


async def test_a_notifier_that_hangs_or_fails_holds_up_neither_the_request_nor_what_follows(project, working):
    run = await working.start(review(project, "notify: [{tool: kit.broken}, {tool: kit.look, args: {gate: g}}]"))
    await until(lambda: project.ledger("look"))
    await until(working.requests)
    assert (await working.approve(run)).status == "counted"
    await until(lambda: paid(project))
    project.open_gate("g")
    run = await working.wait(run)
    assert (run.status, [warning.code for warning in run.warnings]) == ("completed", ["notify_failed"])


async def test_a_hook_reports_a_failed_run(project, working, webhook):
    url, received = webhook
    run = await working.run(
        project.flow(f"nodes: {{a: {{type: tool, tool: kit.broken}}}}\non_failure: {{url: '{url}'}}")
    )
    ((_, body),) = received
    assert (body["run"]["id"], body["flow"], body["error"]["node"]) == (run.id, "main", "a")


async def test_a_large_early_event_is_kept_and_a_repeat_is_refused(project, working):
    flow = project.flow("""
        nodes:
          go: {type: approval, title: Go}
          scan: {type: wait, after: go, event: scan}
        outputs: {scan: "{{ scan }}"}
    """)
    run, large = await working.run(flow), "é\0" * 100_000
    receipts = [await working.send(run, "scan", data, id="one") for data in (large, "other")]
    assert [receipt.code for receipt in receipts] == [None, "repeated"]
    await working.approve(run)
    assert (await working.wait(run)).outputs == {"scan": large}
    assert (await working.send(run, "scan")).code == "not_open"


async def test_a_waiting_run_has_one_timer_and_nothing_that_polls(project, working):
    run = await working.run(review(project, "remind: 1d, timeout: 30d"))
    handle = working.connection.temporal.get_workflow_handle(run.id)
    found = (await handle.describe()).raw_description
    assert not found.pending_activities and not found.HasField("pending_workflow_task")
    events = (await handle.fetch_history()).events
    timers = [event.timer_started_event_attributes.start_to_fire_timeout.seconds for event in events]
    assert [round(seconds / 3600) for seconds in timers if seconds] == [24]
