"""`run_flow` from a user's own workflow, in Temporal's sandbox and on a task queue of its own."""

import uuid

import pytest
from temporalio.client import WorkflowFailureError
from temporalio.exceptions import CancelledError
from temporalio.worker import Worker

from tests.kit.parent import Parent
from tests.kit.project import until


@pytest.fixture
async def parent(working):
    temporal, queue = working.connection.temporal, f"own-{uuid.uuid4()}"

    async def start(flow, inputs=None):
        arguments = [flow, inputs, working.task_queue]
        return await temporal.start_workflow(Parent.run, args=arguments, id=str(uuid.uuid4()), task_queue=queue)

    async with Worker(temporal, task_queue=queue, workflows=[Parent]):
        yield start


async def cause_of(handle):
    with pytest.raises(WorkflowFailureError) as caught:
        await handle.result()
    return caught.value.cause.cause or caught.value.cause


async def test_the_parent_gets_small_and_large_outputs_and_the_run_is_on_record(project, working, parent):
    project.flow("""
        inputs: {size: integer}
        nodes: {text: {type: tool, tool: kit.text, args: {size: "{{ inputs.size }}"}}}
        outputs: {text: "{{ text }}"}
    """)
    for size in (3, 300_000):
        handle = await parent("main", {"size": size})
        assert await handle.result() == {"text": "x" * size}
        assert (await working.get(f"{handle.id}-flow")).status == "completed"
    assert (await cause_of(await parent("main", {"size": 2_000_000}))).type == "too_large"


async def test_a_failure_reaches_the_parent_with_its_code_and_node(project, parent):
    project.flow("nodes: {bad: {type: tool, tool: kit.broken, args: {value: 7}}}")
    error = await cause_of(await parent("main"))
    assert error.message.startswith("bad: ") and "broken on 7" in error.message
    assert (await cause_of(await parent("main", {"extra": 1}))).type == "invalid_input"
    assert (await cause_of(await parent("mian"))).type == "invalid_flow"


@pytest.mark.parametrize("stop", ["cancel", "terminate"])
async def test_stopping_the_parent_cancels_the_run_and_undoes_its_writes(project, working, parent, stop):
    project.flow("""
        nodes:
          put: {type: tool, tool: kit.put, undo: {tool: kit.take_back}}
          review: {type: approval, after: put, title: Go on?}
    """)
    handle = await parent("main")
    await until(working.requests)
    await getattr(handle, stop)()
    assert (await working.wait(f"{handle.id}-flow", to_end=True)).status == "cancelled"
    assert len(project.ledger("take_back")) == 1
    assert isinstance(await cause_of(handle), CancelledError) == (stop == "cancel")
