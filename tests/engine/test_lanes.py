"""A worker's lanes act as one worker."""

import asyncio
import gc
import os
import sys

import psutil
import pytest

from perdure import Worker
from perdure.cpu import taking_turns
from perdure.testing import Say
from perdure.worker.lanes import LANES
from tests.engine.test_crashes import chain
from tests.engine.test_limits import executions
from tests.engine.test_quick_calls import queued, warm
from tests.kit.project import until


async def test_the_runs_of_a_client_begin_in_every_lane_of_its_worker(project, model, working):
    flow = project.flow(chain(1))
    runs = [await working.run(flow) for _ in range(LANES)]
    for run in runs:
        await queued(working, run)
        first = (await executions(working, run))[0].events[0]
        assert first.workflow_execution_started_event_attributes.eager_execution_accepted
    assert len({id(working.connection.next_lane()) for _ in runs}) == LANES


async def test_the_limit_of_calls_holds_over_all_lanes(project, model):
    project.settings("[limits]\nworker_calls = 2")
    inside, seen = [], []

    async def respond(body):
        inside.append(body)
        seen.append(len(inside))
        await asyncio.sleep(0.05)
        inside.pop()
        return Say("ok")

    async with project.working() as client:
        await warm(project, client, model)
        model.respond, flow = respond, project.flow(chain(1))
        runs = await asyncio.gather(*(client.run(flow) for _ in range(LANES)))
    assert {run.status for run in runs} == {"completed"}
    # On a busy machine some calls are queued, and those have two places of their own.
    assert 0 < max(seen) <= 4


async def test_a_worker_that_has_left_keeps_no_lane_and_no_connection(project, model, client):
    async def work():
        async with Worker(client):
            assert (await client.run(project.flow(chain(1)))).status == "completed"

    port = int(client.connection.settings["target_host"].rpartition(":")[2])

    def connections():
        return sum(bool(one.raddr) and one.raddr.port == port for one in psutil.Process().net_connections())

    before = connections()
    for _ in range(3):
        await work()
    assert client.connection.next_lane() is client.connection.temporal
    await until(lambda: gc.collect() is not None and connections() <= before, 10)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has the policy")
async def test_only_the_helpers_take_turns_and_the_callers_threads_never_do(working):
    with taking_turns():
        if os.sched_getscheduler(0) != os.SCHED_BATCH:
            pytest.skip("the system refuses the policy")
    policies = [os.sched_getscheduler(0), await asyncio.to_thread(os.sched_getscheduler, 0)]
    servers = [service.pid for service in working.connection.stack.status() if service.pid]
    assert policies == [os.SCHED_OTHER] * 2
    assert {os.sched_getscheduler(pid) for pid in servers} == {os.SCHED_BATCH}
