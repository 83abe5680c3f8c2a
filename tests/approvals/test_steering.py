"""Pausing, cancelling, undoing and draining, and runs that Temporal itself ends."""

import asyncio
from datetime import timedelta

from perdure import wire
from perdure.starter.reconciling import reconcile
from perdure.testing import Say
from tests.kit.project import until

ASKING = "nodes: {review: {type: approval, title: Go}}"
BOOKING = """
nodes:
  flight: {type: tool, tool: kit.put, args: {value: flight}, undo: {tool: kit.take_back, args: {value: flight}}}
  hotel: {type: tool, after: flight, tool: kit.put, args: {value: hotel}, undo: UNDO}
  car: {type: tool, after: hotel, tool: kit.put, args: {value: car}, undo: {tool: kit.take_back, args: {value: car}}}
  confirm: {type: tool, after: car, tool: kit.broken, args: {until: mended}}
"""


def booking(project, undo="{tool: kit.take_back, args: {value: hotel}}"):
    return project.flow(BOOKING.replace("UNDO", undo))


def values(project, *tools):
    return [entry["value"] for entry in project.ledger() if entry["tool"] in tools]


async def test_a_pause_holds_a_run_between_steps_until_it_is_resumed(project, working):
    flow = project.flow("""
        nodes:
          first: {type: tool, tool: kit.send, args: {value: 1, gate: g}}
          second: {type: tool, after: first, tool: kit.send, args: {value: 2}}
    """)
    run = await working.start(flow)
    await until(project.ledger)
    await working.pause(run, by="ada")
    project.open_gate("g")
    run = await working.wait(run)
    assert (run.status, run.paused, values(project, "send")) == ("waiting", True, [1])
    await working.resume(run, by="bo")
    assert ((await working.wait(run)).status, values(project, "send")) == ("completed", [1, 2])
    assert [(entry.action, entry.by) for entry in await working.audit(run.id)][1:3] == [
        ("paused", "ada"),
        ("resumed", "bo"),
    ]


async def test_a_cancel_reaches_sub_flows_closes_model_connections_withdraws_requests_and_undoes(
    project, working, model
):
    model.script(Say("never", delay=120))
    inner = """
        nodes:
          book: {type: tool, tool: kit.put, args: {value: 1}, undo: {tool: kit.take_back, args: {value: 1}}}
          think: {type: llm, after: book, prompt: hi}
          review: {type: approval, title: Go}
          later: {type: tool, after: think, tool: kit.send}
    """
    project.flow(inner, "inner")
    run = await working.start(project.flow("nodes: {sub: {type: flow, flow: inner}}"))
    await until(lambda: model.requests)
    await until(working.requests)
    await working.cancel(run, by="ada")

    assert (await working.wait(run)).status == "cancelled"
    await until(lambda: model.disconnects)
    assert ([entry["tool"] for entry in project.ledger()], await working.requests()) == (["put", "take_back"], [])
    assert (await working.approve(run, "sub.review")).reason == "Request 'sub.review' is closed: withdrawn."
    trail = [(entry.action, entry.by or entry.outcome or entry.node) for entry in await working.audit(run.id)]
    assert trail[2:6] == [("cancelled", "ada"), ("closed", "withdrawn"), ("undone", "sub.book"), ("ended", "cancelled")]


async def test_a_write_under_way_at_a_cancel_finishes_and_is_undone(project, working):
    flow = """
        nodes:
          a: {type: tool, tool: kit.send, args: {gate: g}, undo: {tool: kit.take_back, args: {value: "{{ a }}"}}}
    """
    run = await working.start(project.flow(flow))
    await until(project.ledger)
    await working.cancel(run)

    async def stopped():
        return any(update.kind == "step_stopped" for update in await working.events(run))

    await until(stopped)
    project.open_gate("g")
    assert ((await working.wait(run)).status, values(project, "take_back")) == ("cancelled", [{"sent": None}])


async def test_writes_are_undone_newest_first_and_a_retry_redoes_them_under_new_keys(project, working):
    run = await working.run(booking(project))
    assert (run.status, run.error.node) == ("failed", "confirm")
    assert values(project, "take_back") == ["car", "hotel", "flight"]
    assert (await working.wait(await working.retry(run))).status == "failed"
    project.open_gate("mended")
    assert (await working.wait(await working.retry(run))).status == "completed"

    assert values(project, "put") == ["flight", "hotel", "car"] * 3
    assert values(project, "take_back") == ["car", "hotel", "flight"] * 2
    assert len({entry["key"] for entry in project.ledger() if entry["tool"] != "broken"}) == 15


async def test_a_repair_that_fails_undoes_the_writes_of_both_tries_once_each(project, working):
    write = "type: tool, tool: kit.put, args: {value: NAME}, undo: {tool: kit.take_back, args: {value: NAME}}"
    flow = project.flow(f"""
        nodes:
          both: {{{write.replace("NAME", "both")}}}
          plan: {{type: tool, after: both, tool: kit.broken, args: {{value: A, until: mended}}, fallback: B}}
          old: {{if: "plan == 'B'", {write.replace("NAME", "old")}}}
          new: {{if: "plan == 'A'", {write.replace("NAME", "new")}}}
          confirm: {{type: tool, after: new, tool: kit.broken}}
    """)
    run = await working.run(flow)
    assert (run.status, values(project, "put")) == ("completed", ["both", "old"])
    project.open_gate("mended")
    run = await working.wait(await working.retry(run))
    assert (run.status, values(project, "take_back")) == ("failed", ["new", "old", "both"])
    assert [update.step for update in await working.events(run) if update.kind == "step_undone"] == [
        "new",
        "old",
        "both",
    ]
    await working.wait(await working.retry(run))
    assert values(project, "take_back")[3:] == ["new", "both"]


async def test_more_writes_than_the_state_carries_are_undone_in_order(project, working):
    flow = project.flow("""
        nodes:
          many:
            type: loop
            max: 20
            nodes:
              a:
                type: tool
                tool: kit.put
                args: {value: "{{ round }}"}
                undo: {tool: kit.take_back, args: {value: "{{ a.put }}"}}
            result: "{{ a }}"
          confirm: {type: tool, after: many, tool: kit.broken}
    """)
    assert ((await working.run(flow)).status, values(project, "take_back")) == ("failed", list(range(20, 0, -1)))


async def test_undoing_goes_on_after_its_worker_is_killed(project, client):
    worker = project.spawn_worker()
    run = await client.start(booking(project, "{tool: kit.put, args: {value: no hotel, gate: g}}"))
    await until(lambda: "no hotel" in values(project, "put"))
    worker.kill()
    worker.wait()
    project.open_gate("g")
    async with project.working():
        assert (await client.wait(run)).status == "failed"
    assert values(project, "put", "take_back") == ["flight", "hotel", "car", "car", "no hotel", "no hotel", "flight"]
    assert len({entry["key"] for entry in project.ledger() if entry["value"] == "no hotel"}) == 1


async def test_a_failed_undo_asks_a_person_before_the_earlier_writes_are_undone(project, working):
    flow = booking(project, "{tool: kit.take_back, args: {value: hotel, until: fixed}}")
    run = await working.run(flow)
    (request,) = run.waiting
    assert (request.kind, request.node, request.choices) == ("undo", "hotel", ["done", "again", "fail"])
    await working.decide(run, "again")
    assert (await working.wait(run)).waiting[0].id != request.id
    project.open_gate("fixed")
    await working.decide(run, "again")
    run = await working.wait(run)
    assert (run.status, run.warnings) == ("failed", [])
    assert values(project, "take_back") == ["car", "hotel", "hotel", "hotel", "flight"]


async def test_a_retry_redoes_a_write_that_a_person_undid_and_keeps_one_that_nobody_could(project, working):
    flow = booking(project, "{tool: kit.take_back, args: {value: hotel, until: never}}")
    run = await working.run(flow)
    await working.decide(run, "fail")
    assert [warning.code for warning in (await working.wait(run)).warnings] == ["undo_failed"]
    await working.wait(await working.retry(run))
    assert values(project, "put")[3:] == ["flight", "car"]
    await working.decide(run, "done")
    await working.wait(run)
    project.open_gate("mended")
    assert (await working.wait(await working.retry(run))).status == "completed"
    assert values(project, "put")[5:] == ["flight", "hotel", "car"]


async def test_a_worker_finishes_its_write_on_sigterm_and_the_next_one_goes_on(project, client):
    flow = project.flow("""
        nodes:
          first: {type: tool, tool: kit.send, args: {value: 1, gate: g}}
          second: {type: tool, after: first, tool: kit.send, args: {value: 2}}
    """)
    worker, run = project.spawn_worker(), await client.start(flow)
    await until(project.ledger)
    worker.terminate()
    # A worker that did not drain would be gone by then.
    await asyncio.sleep(0.5)
    assert worker.poll() is None
    project.open_gate("g")
    assert await asyncio.to_thread(worker.wait) == 0
    async with project.working():
        assert ((await client.wait(run)).status, values(project, "send")) == ("completed", [1, 2])


async def test_runs_that_temporal_terminates_or_times_out_show_so_with_no_worker_up(project, client):
    flow, temporal = project.flow(ASKING), client.connection.temporal
    async with project.working() as working:
        terminated = await working.run(flow)
        options = {"id": f"{terminated.id}-short", "task_queue": client.task_queue}
        await temporal.start_workflow(wire.RUN, {"flow": "main"}, execution_timeout=timedelta(seconds=3), **options)

        async def both_listed():
            return len(await client.runs()) == 2

        await until(both_listed)
    await temporal.get_workflow_handle(terminated.id).terminate()

    async def inbox_is_empty():
        return not await client.requests()

    async def errors():
        return [run.error and run.error.code for run in await client.runs()] == ["timed_out", "terminated"]

    await until(inbox_is_empty)
    await until(errors)
    async with project.working() as working:
        await working.wait(await working.retry(terminated))
        await working.approve(terminated)
        assert (await working.wait(terminated)).status == "completed"


async def test_many_who_notice_a_termination_at_once_record_it_once(project, client):
    async with project.working() as working:
        run = await working.run(project.flow(ASKING))
    await client.connection.temporal.get_workflow_handle(run.id).terminate()
    row = await client.connection.row(run.id)
    await asyncio.gather(*(reconcile(client.connection, row) for _ in range(8)))
    assert [entry.action for entry in await client.audit(run.id)] == ["started", "asked", "closed", "ended"]
    assert await client.requests() == []
