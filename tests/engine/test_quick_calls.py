"""Short reads run as local activities. Nothing that is promised of a call may change for that."""

import asyncio
import random

import pytest
from temporalio.api.enums.v1 import EventType
from temporalio.worker import Replayer

from perdure.starter.starting import await_close
from perdure.testing import Fail, Say
from perdure.workflows.run import RunWorkflow
from tests.engine.test_crashes import chain, prompts
from tests.engine.test_limits import executions
from tests.kit.project import until


async def queued(client, run):
    """The types of the run's queued activities."""
    await await_close(client.connection, run.id)
    return [
        event.activity_task_scheduled_event_attributes.activity_type.name
        for history in await executions(client, run)
        for event in history.events
        if event.event_type == EventType.EVENT_TYPE_ACTIVITY_TASK_SCHEDULED
    ]


async def warm(project, client, model):
    """Teach the worker that the model is quick."""
    await client.run(project.flow(chain(10), "warm"))
    model.requests.clear()


async def test_known_short_reads_skip_the_queue_and_writes_never_do(project, model, working):
    await warm(project, working, model)
    assert len(await queued(working, await working.run(project.flow(chain(10))))) < 5
    writes = project.flow("nodes: {each: {type: loop, max: 6, nodes: {w: {type: tool, tool: kit.put}}}}", "writes")
    assert await queued(working, await working.run(writes)) == ["perdure.call"] * 6


async def test_a_short_call_that_turns_out_slow_is_taken_over_and_not_repeated(project, model, working):
    await warm(project, working, model)
    model.script(Say("slow", delay=2.5))
    run = await working.run(project.flow(chain(1)))
    assert (run.outputs, len(model.requests)) == ({"last": "slow"}, 1)
    assert await queued(working, run) == ["perdure.take_over"]


async def test_a_short_call_that_turns_out_slow_can_be_cancelled(project, model, working):
    await warm(project, working, model)
    model.script(Say("never", delay=600))
    run = await working.start(project.flow(chain(2)))
    await until(lambda: model.requests)
    await working.cancel(run)
    assert (await working.wait(run)).status == "cancelled"
    await until(lambda: model.disconnects)
    assert len(model.requests) == 1


async def test_a_short_call_that_fails_is_retried_after_its_delay(project, model, working):
    await warm(project, working, model)
    model.script(Fail(429, headers={"Retry-After": "1"}), "fine")
    run = await working.run(project.flow("nodes: {ask: {type: llm, prompt: hi, retry: {delay: 1ms, jitter: 0s}}}"))
    first, second = model.requests
    assert (run.status, second.time - first.time >= 1) == ("completed", True)


async def test_a_kill_among_short_calls_repeats_none_that_finished(project, model, client):
    worker = project.spawn_worker()
    await warm(project, client, model)

    def respond(body):
        if len(model.requests) == 8:
            worker.kill()
        return Say(prompts(model)[-1], delay=0.2 * (len(model.requests) == 8))

    model.respond = respond
    run = await client.start(project.flow(chain(10)))
    await asyncio.to_thread(worker.wait)
    async with project.working():
        run = await client.wait(run)
    assert prompts(model) == [f"step {i}" for i in (0, 1, 2, 3, 4, 5, 6, 7, 7, 8, 9)]
    assert run.usage.calls == 10
    steps = [update.step for update in await client.events(run) if update.kind == "step_finished"]
    assert steps == [f"n{i}" for i in range(10)]


async def test_short_calls_that_end_in_any_order_replay(project, model, working):
    dice = random.Random(0)
    model.respond = lambda body: Say(prompts(model)[-1] * dice.choice([1, 900]), delay=dice.choice([0, 0, 0.003, 0.02]))
    flow = project.flow("""
        nodes:
          each:
            type: map
            over: "{{ range(30) | list }}"
            nodes:
              first: {type: llm, prompt: "item {{ item }}"}
              long: {type: value, if: "item % 2", value: "{{ first[:7] }}"}
              longer: {type: value, value: "{{ long }}"}
              write: {type: tool, if: "item % 13 == 12", tool: kit.put, args: {value: "{{ first[:7] }}"}}
              second: {type: llm, prompt: "{{ longer | default(first[:7]) }}"}
            result: "{{ second[:6] }}"
        outputs: {each: "{{ each }}"}
    """)
    replayer = Replayer(workflows=[RunWorkflow])
    for run in await asyncio.gather(*(working.run(flow) for _ in range(6))):
        assert run.outputs == {"each": [f"item {n}"[:6] for n in range(30)]}
        await await_close(working.connection, run.id)
        for history in await executions(working, run):
            await replayer.replay_workflow(history)


ROUNDS = "rounds: {type: loop, max: 500, nodes: {ask: {type: llm, prompt: 'Round {{ round }}'}}}"


@pytest.fixture
def endless_tasks(model, monkeypatch):
    """Only news, or the SDK after 8 s, then ends a workflow task."""
    monkeypatch.setattr("perdure.activities.calls.LONG_TASK_SECONDS", 1000)
    model.respond = lambda body: Say("Again.", delay=0.2)


@pytest.mark.parametrize(("strain", "ours"), [(1, True), (0, False)], ids=["our client", "another client"])
async def test_a_long_task_still_hears_a_cancel(project, model, endless_tasks, monkeypatch, strain, ours):
    monkeypatch.setattr("perdure.activities.strain.Strain.level", strain)
    async with project.working() as client:
        run = await client.start(project.flow(f"nodes: {{{ROUNDS}}}"))
        handle = client.connection.temporal.get_workflow_handle(run.id)
        await until(lambda: len(model.requests) >= 16)
        history = await handle.fetch_history()
        # Three seconds of calls, and only the first, whose time was not known, was queued.
        assert sum(event.HasField("activity_task_scheduled_event_attributes") for event in history.events) == 1
        await (client.cancel(run) if ours else handle.cancel())
        assert (await client.wait(run)).status == "cancelled"
        assert len(model.requests) < 30


async def test_a_run_that_expects_a_signal_keeps_its_tasks_short(project, model, endless_tasks, monkeypatch):
    monkeypatch.setattr("perdure.activities.strain.Strain.level", 0)
    async with project.working() as client:
        run = await client.start(project.flow(f"nodes: {{go: {{type: wait, event: go}}, {ROUNDS}}}"))
        await until(lambda: len(model.requests) >= 8)
        await client.connection.temporal.get_workflow_handle(run.id).signal("event", {"name": "go"})
        async for update in client.watch(run):
            if (update.kind, update.step) == ("step_finished", "go"):
                break
        assert len(model.requests) < 25
        await client.cancel(run)
