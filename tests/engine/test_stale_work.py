"""Work that Temporal has given up on, as it does when a worker freezes, must leave no mark."""

import asyncio
import signal
from datetime import timedelta

from perdure.activities import standing
from perdure.releases import histories
from perdure.store import log
from perdure.testing import Say
from perdure.workflows import effects
from perdure.workflows.logbook import Logbook
from tests.kit.project import until


async def test_a_write_that_was_held_up_until_its_run_ended_is_not_made(project, working, monkeypatch):
    monkeypatch.setattr(standing, "FRESH_SECONDS", 0)
    flow = project.flow("nodes: {mail: {type: tool, tool: kit.send, args: {value: 1}}}")
    database = working.connection.database
    async with database.transaction() as holding:
        await holding.execute("LOCK perdure.journal IN EXCLUSIVE MODE")
        run = await working.start(flow)
        waits = "SELECT true FROM pg_locks WHERE relation = 'perdure.journal'::regclass AND NOT granted"
        await until(lambda: database.value(waits))
        await working.connection.temporal.get_workflow_handle(run.id).terminate()
    await until(lambda: database.value("SELECT state <> 'started' FROM perdure.journal WHERE run = $1", run.id))
    assert project.ledger() == []
    # Its claim is given back, so nobody is asked about a write that was never begun.
    assert (await working.wait(await working.retry(run))).status == "completed"
    assert len(project.ledger()) == 1


async def test_a_terminated_run_shows_so_even_if_its_worker_logs_at_that_moment(project, client, monkeypatch):
    run = await client.start(project.flow("nodes: {review: {type: approval, title: Go}}"))
    await client.connection.temporal.get_workflow_handle(run.id).terminate()
    append = log.append

    async def overtaken(database, batch, **options):
        monkeypatch.setattr(log, "append", append)
        late = {"events": [{"seq": 1, "at": 0, "kind": "execution"}], "summary": {"carried": {"seq": 1}}}
        await append(database, batch.model_copy(update={**late, "fence": [1, 0]}), durable=False)
        return await append(database, batch, **options)

    monkeypatch.setattr(log, "append", overtaken)
    assert (await client.get(run)).error.code == "terminated"


async def test_the_log_is_the_history_after_workflow_tasks_fail_or_wait_long(project, working, monkeypatch):
    """Two runs at once, since each waits for one of Temporal's timeouts."""
    temporal, database = working.connection.temporal, working.connection.database
    write, failures = Logbook.write, []

    async def fail_twice(self, batch):
        # Temporal records only the first failure, so the later tries all see a history of the same length.
        await write(self, batch)
        if batch.flow == "wide" and batch.summary.get("status") == "completed" and len(failures) < 2:
            failures.append(batch)
            raise RuntimeError("The worker is lost before Temporal hears of the task.")

    async def tasks_done(run):
        events = (await temporal.get_workflow_handle(run.id).fetch_history()).events
        return sum(event.HasField("workflow_task_completed_event_attributes") for event in events)

    monkeypatch.setattr(Logbook, "write", fail_twice)
    # As on a starved worker, the local activity is still out when the SDK closes its task.
    monkeypatch.setattr(effects, "_LOCAL_TIMEOUT", timedelta(seconds=60))
    wide = 'nodes: {each: {type: map, over: "{{ range(250) }}", nodes: {n: {type: value, value: 1}}, result: 1}}'
    failing = await working.start(project.flow(wide, "wide"))
    held = await working.run(project.flow("nodes: {go: {type: wait, event: go}}"))
    async with database.transaction() as holding:
        await holding.execute("SELECT FROM perdure.runs WHERE id = $1 FOR UPDATE", held.id)
        before = await tasks_done(held)
        await temporal.get_workflow_handle(held.id).signal("event", {"name": "go"})
        while await tasks_done(held) == before:
            await asyncio.sleep(0.2)

    for run in (failing, held):
        handle = temporal.get_workflow_handle(run.id)
        await handle.result()
        (replayed,) = await histories.replay_histories([await handle.fetch_history()])
        logged = await log.read(database, run.id)
        assert [event["seq"] for event, told in zip(logged, replayed.events, strict=True) if event != told] == []


async def test_the_open_polls_of_a_frozen_worker_swallow_no_tasks(project, model, client):
    model.script(Say(delay=600), "thawed")
    frozen = project.spawn_worker()
    run = await client.start(project.flow("nodes: {ask: {type: llm, prompt: Hello}}"))
    await until(lambda: model.requests)
    frozen.send_signal(signal.SIGSTOP)
    async with project.working():
        assert (await client.wait(run)).status == "completed"
    events = (await client.connection.temporal.get_workflow_handle(run.id).fetch_history()).events
    # Each of its five polls for activities would have cost an attempt.
    assert max(event.activity_task_started_event_attributes.attempt for event in events) < 5
