"""An id means one run, in one project, for good."""

import asyncio

import pytest
from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.workflowservice.v1 import DeleteWorkflowExecutionRequest

from perdure import InvalidError, PerdureError
from perdure.starter import starting
from perdure.store.database import Database
from tests.kit.project import Project

SEND = """
    inputs: {a: integer, b: integer}
    nodes: {mail: {type: tool, tool: kit.send, args: {value: "{{ inputs.a }}"}}}
"""


async def test_the_same_id_gives_the_same_run_even_after_temporal_forgets_it(project, working):
    flow, id = project.flow(SEND), project.root.parent.name
    runs = await asyncio.gather(*(working.run(flow, {"a": 1, "b": 2}, id=id) for _ in range(5)))
    assert {(run.id, run.status) for run in runs} == {(id, "completed")}
    await starting.await_close(working.connection, id)
    forget = DeleteWorkflowExecutionRequest(namespace="default", workflow_execution=WorkflowExecution(workflow_id=id))
    await working.connection.temporal.workflow_service.delete_workflow_execution(forget)
    assert (await working.start(flow, {"b": 2, "a": 1}, id=id)).status == "completed"
    with pytest.raises(PerdureError, match="exists, with another"):
        await working.start(flow, {"a": 9, "b": 2}, id=id)
    assert len(project.ledger()) == 1


async def test_bad_inputs_and_ids_start_nothing(project, client):
    flow = project.flow(SEND)
    with pytest.raises(InvalidError, match=r"(?s)'a'.*integer"):
        await client.start(flow, {"a": "one", "b": 2})
    for id in ("a\0b", "..", 5):
        with pytest.raises(InvalidError, match="run id"):
            await client.start(flow, {"a": 1, "b": 2}, id=id)
    with pytest.raises(InvalidError, match="completed"):
        await client.runs(status="done")
    assert await client.runs() == []


async def test_an_id_that_another_workflow_has_is_refused(project, client):
    await client.connection.temporal.start_workflow("theirs", id="not-ours", task_queue="elsewhere")
    with pytest.raises(PerdureError, match="another workflow"):
        await client.start(project.flow(SEND), {"a": 1, "b": 2}, id="not-ours")
    assert await client.runs() == []


async def test_a_run_whose_starter_died_before_telling_temporal_still_runs(project, working):
    program = working.load(project.flow(SEND))
    row = await starting.record(working.connection, program, {"a": 1, "b": 2}, run=None)
    assert (await working.wait(row.id)).status == "completed"


async def test_two_projects_on_one_home_never_take_each_others_work(project, working, tmp_path):
    with Project(tmp_path / "other") as other:
        async with other.client() as theirs:
            run = await theirs.start(other.flow(SEND), {"a": 2, "b": 2})
            await working.run(project.flow(SEND), {"a": 1, "b": 2})
            assert ((await theirs.get(run)).status, await theirs.workers()) == ("running", 0)
    assert ([entry["value"] for entry in project.ledger()], len(await working.runs())) == ([1], 1)
    with pytest.raises(PerdureError, match="another project"):
        await working.cancel(run)


async def test_workers_that_start_at_once_migrate_once(shared_stack):
    dsn = shared_stack.postgres()
    admin = await Database.connect(dsn)
    await admin.fetch("CREATE DATABASE fresh")
    databases = await asyncio.gather(*(Database.connect(dsn.replace("/postgres?", "/fresh?")) for _ in range(8)))
    numbers = [row["number"] for row in await databases[0].fetch("SELECT number FROM perdure.migrations ORDER BY 1")]
    assert numbers == list(range(1, len(numbers) + 1)) != []
    await databases[0].fetch("INSERT INTO perdure.migrations (number) VALUES (9999)")
    with pytest.raises(PerdureError, match="newer Perdure"):
        await Database.connect(dsn.replace("/postgres?", "/fresh?"))
    await asyncio.gather(*(database.close() for database in (admin, *databases)))
