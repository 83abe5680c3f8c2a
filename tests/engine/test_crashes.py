"""Nothing finished is lost or repeated when a worker, Postgres or Temporal goes away."""

import asyncio
import os
import signal

from perdure.testing import Say
from tests.kit.project import until


def chain(length):
    nodes = ["  n0: {type: llm, prompt: step 0}"]
    nodes += [f"  n{i}: {{type: llm, after: n{i - 1}, prompt: step {i}}}" for i in range(1, length)]
    return "nodes:\n" + "\n".join(nodes) + f'\noutputs: {{last: "{{{{ n{length - 1} }}}}"}}\n'


def prompts(model):
    return [body["messages"][-1]["content"] for body in model.requests]


def pid_of(stack, name):
    return next(service.pid for service in stack.status() if service.name == name)


async def test_a_killed_worker_repeats_only_the_call_in_flight(project, model, client):
    flow = project.flow(chain(10))
    model.respond = lambda body: Say(prompts(model)[-1], delay=600 if len(model.requests) == 8 else 0)
    worker = project.spawn_worker()
    run = await client.start(flow)
    await until(lambda: len(model.requests) == 8)
    worker.kill()
    async with project.working():
        run = await client.wait(run)
    assert run.outputs == {"last": "step 9"}
    assert prompts(model) == [f"step {i}" for i in (0, 1, 2, 3, 4, 5, 6, 7, 7, 8, 9)]


async def test_a_crash_in_a_write_waits_for_a_person_and_an_idempotent_one_goes_on_under_its_key(project, client):
    flow = project.flow("""
        nodes:
          once: {type: tool, tool: kit.send, args: {value: 1, gate: go}}
          safe: {type: tool, tool: kit.put, args: {value: 2, gate: go}}
        outputs: {once: "{{ once }}", safe: "{{ safe }}"}
    """)
    worker = project.spawn_worker()
    run = await client.start(flow)
    await until(lambda: len(project.ledger()) == 2)
    worker.kill()
    worker.wait()
    project.open_gate("go")
    async with project.working():
        (request,) = (await client.wait(run)).waiting
        assert (request.kind, request.node, request.choices) == ("write", "once", ["done", "again", "fail"])
        assert request.data["args"]["value"] == 1
        assert (await client.decide(run, "done", data="not an object")).code == "wrong_type"
        await client.decide(run, "done", data={"sent": "by hand"})
        run = await client.wait(run)
    assert run.outputs == {"once": {"sent": "by hand"}, "safe": {"put": 2}}
    assert len(project.ledger("send")) == 1
    first, second = project.ledger("put")
    assert first["key"] == second["key"]


async def test_a_slow_call_is_made_once(project, model, working):
    """It lasts longer than the heartbeat timeout."""
    model.script(Say("slow", delay=8))
    run = await working.run(project.flow(chain(1)))
    assert (run.outputs, len(model.requests)) == ({"last": "slow"}, 1)


async def test_when_postgres_is_down_the_save_is_retried_and_not_the_call(project, own_stack, working):
    flow = project.flow("""
        nodes:
          mail: {type: tool, tool: kit.send, args: {value: 1, gate: go}}
          next: {type: tool, tool: kit.look, args: {value: "{{ mail }}"}, retry: {attempts: 1}}
        outputs: {next: "{{ next }}"}
    """)
    run = await working.start(flow)
    await until(project.ledger)
    await asyncio.to_thread(own_stack.stop, "postgres")
    project.open_gate("go")
    await asyncio.sleep(1)
    await asyncio.to_thread(own_stack.postgres)
    run = await working.wait(run)
    assert run.outputs == {"next": {"sent": 1}}
    assert [entry["tool"] for entry in project.ledger()] == ["send", "look"]


async def test_a_call_outlives_a_killed_temporal(project, own_stack, working):
    flow = project.flow("""
        nodes: {mail: {type: tool, tool: kit.send, args: {value: 1, gate: go}}}
        outputs: {mail: "{{ mail }}"}
    """)
    run = await working.start(flow)
    await until(project.ledger)
    os.kill(pid_of(own_stack, "temporal"), signal.SIGKILL)
    project.open_gate("go")
    await until(lambda: pid_of(own_stack, "temporal") is None)
    await asyncio.to_thread(own_stack.temporal)
    run = await working.wait(run)
    assert (run.outputs, len(project.ledger())) == ({"mail": {"sent": 1}}, 1)


async def test_an_approval_survives_a_restart_of_everything_and_an_edit_of_the_flow(project, own_stack):
    text = """
        nodes:
          review: {type: approval, title: Pay?, data: {amount: 5}, timeout: 3d}
          pay: {type: tool, tool: kit.pay, args: {amount: "{{ review.data.amount }}"}}
        outputs: {version: one}
    """
    async with project.working() as client:
        run = await client.run(project.flow(text))
    await asyncio.to_thread(own_stack.stop)
    project.flow(text.replace("one", "two"))
    async with project.client() as client:
        assert (await client.approve(run)).status == "queued"
    await asyncio.to_thread(own_stack.stop)
    async with project.working() as client:
        run = await client.wait(run)
    assert (run.outputs, [entry["value"] for entry in project.ledger()]) == ({"version": "one"}, [5])
