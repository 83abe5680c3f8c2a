"""A worker's lanes act as one worker."""

import asyncio
import os
import sys

import pytest

from perdure import Worker
from perdure.cpu import taking_turns
from perdure.testing import Say
from perdure.worker.lanes import LANES
from tests.engine.test_crashes import chain
from tests.engine.test_limits import executions
from tests.engine.test_quick_calls import queued, warm


def next_lane(client):
    with client.connection.lanes.for_start() as lane:
        return lane


async def test_the_runs_of_a_client_begin_in_every_lane_of_its_worker(project, model, working):
    flow = project.flow(chain(1))
    runs = [await working.run(flow) for _ in range(LANES)]
    for run in runs:
        await queued(working, run)
        first = (await executions(working, run))[0].events[0]
        assert first.workflow_execution_started_event_attributes.eager_execution_accepted
    assert len({id(next_lane(working)) for _ in runs}) == LANES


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


async def test_workers_of_one_client_run_side_by_side_and_leave_their_connections_to_the_next(project, model, client):
    used = []
    for _ in range(2):
        async with Worker(client), Worker(client):
            assert (await client.run(project.flow(chain(1)))).status == "completed"
            used.append({next_lane(client) for _ in range(2 * LANES)})
        assert next_lane(client) is client.connection.temporal
    assert used[0] == used[1]
    assert len(used[0]) == 2 * LANES


async def test_a_worker_does_not_leave_while_a_start_may_bring_it_a_task(client):
    worker = await Worker(client).__aenter__()
    with client.connection.lanes.for_start():
        leaving = asyncio.create_task(worker.__aexit__(None, None, None))
        assert not (await asyncio.wait([leaving], timeout=1))[0]
    await leaving


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has the policy")
async def test_only_the_helpers_take_turns_and_the_callers_threads_never_do(working):
    with taking_turns():
        if os.sched_getscheduler(0) != os.SCHED_BATCH:
            pytest.skip("the system refuses the policy")
    policies = [os.sched_getscheduler(0), await asyncio.to_thread(os.sched_getscheduler, 0)]
    servers = [service.pid for service in working.connection.stack.status() if service.pid]
    assert policies == [os.SCHED_OTHER] * 2
    assert {os.sched_getscheduler(pid) for pid in servers} == {os.SCHED_BATCH}
    cores = len(os.sched_getaffinity(0))
    assert sorted(len(os.sched_getaffinity(pid)) for pid in servers)[:2] == [max(cores - 1, 1), cores]
