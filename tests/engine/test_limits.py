"""No size of value and no length of run reaches a limit of Temporal's or of Postgres's."""

import pytest

from perdure.testing import Say


async def executions(client, run):
    """The history of each execution of the run."""
    from perdure.store import log

    ids = [event["id"] for event in await log.read(client.connection.database, run.id, kinds=["execution"])]
    return [await client.connection.temporal.get_workflow_handle(run.id, run_id=id).fetch_history() for id in ids]


async def test_five_megabytes_and_a_nul_pass_through_everything(project, model, working):
    flow = project.flow("""
        inputs: {text: string}
        nodes:
          same: {type: tool, tool: kit.echo, args: {value: "{{ inputs.text }}"}}
          ask: {type: llm, prompt: "{{ same }}"}
          review: {type: approval, title: "Keep {{ ask[:3] }}?", data: {text: "{{ ask }}", note: ""}}
          longer: {type: value, value: "{{ review.data.text }}{{ review.data.note }}"}
        outputs: {text: "{{ longer }}", comment: "{{ review.comment }}"}
    """)
    text = "a\0é" + "x" * 5_000_000
    run = await working.run(flow, {"text": text})
    assert (run.waiting[0].title, run.waiting[0].data["text"] == text) == ("Keep a\0é?", True)
    await working.approve(run, by="n\0l", comment="\0", data={"note": "\0!"})
    run = await working.wait(run)
    assert run.outputs == {"text": text + "\0!", "comment": "\0"}
    (history,) = await executions(working, run)
    assert sum(event.ByteSize() for event in history.events) < 50_000


@pytest.mark.parametrize(
    ("node", "code"),
    [
        ('{type: value, value: "{{ inputs.data.missing }}"}', "expression"),
        ('{type: llm, prompt: "{{ 1 / (inputs.data | length) }}"}', "expression"),
        ('{type: value, value: "{{ range(10 ** 9) | list }}"}', "expression"),
        ("{type: tool, tool: kit.text, args: {size: 70000000}}", "bad_result"),
        ('{type: tool, tool: kit.text, args: {size: "{{ inputs.data }}"}}', "bad_arguments"),
    ],
)
async def test_a_bad_expression_or_a_huge_value_fails_its_node_by_name(project, working, node, code):
    run = await working.run(project.flow(f"inputs: {{data: any}}\nnodes: {{culprit: {node}}}"), {"data": {}})
    assert (run.status, run.error.node, run.error.code) == ("failed", "culprit", code)


async def test_a_tool_that_the_worker_lacks_fails_its_node_by_name(project, client):
    project.write("mine.py", "from perdure import tool\n@tool\ndef gone() -> None: ...")
    start = project.spawn("-c", "import perdure\nwith perdure.SyncClient() as c: c.start('main', id='lacking')", env={})
    project.flow("nodes: {culprit: {type: tool, tool: mine.gone}}")
    assert start.wait() == 0
    (project.root / "mine.py").unlink()
    project.spawn_worker()
    run = await client.wait("lacking")
    assert (run.error.node, run.error.code) == ("culprit", "unknown_tool")


async def test_a_run_rolls_over_with_its_requests_and_its_calls_in_flight(project, model):
    project.settings("[limits]\nhistory_events = 20")
    model.respond = lambda body: Say(body["messages"][-1]["content"], delay=0.01)
    flow = project.flow("""
        nodes:
          review: {type: approval, title: Go on?, timeout: 3d}
          each:
            type: map
            over: "{{ range(40) | list }}"
            concurrency: 3
            nodes: {ask: {type: llm, prompt: "{{ item }}"}}
        outputs: {all: "{{ each }}", by: "{{ review.by }}"}
    """)
    async with project.working() as client:
        run = await client.run(flow)
        assert (await client.approve(run, "review", by="lead")).status == "counted"
        run = await client.wait(run)
        histories = await executions(client, run)
    assert run.outputs == {"all": [str(n) for n in range(40)], "by": "lead"}
    assert (len(model.requests), len(histories) >= 3) == (40, True)
    assert max(len(history.events) for history in histories) < 100


async def test_a_program_and_a_state_too_large_for_a_payload_travel_in_pages(project, model):
    import random

    project.settings("[limits]\nhistory_events = 80")
    noise = random.Random(0).randbytes
    nodes = [f"  v{n}: {{type: value, value: t{noise(950).hex()}}}" for n in range(400)]
    nodes += [f"  long: {{type: llm, after: v399, prompt: t{noise(40_000).hex()}}}"]
    nodes += [
        '  each: {type: map, after: long, over: "{{ range(100) | list }}", nodes: {e: {type: tool, tool: kit.echo}}}'
    ]
    flow = project.flow(
        "nodes:\n" + "\n".join(nodes) + '\noutputs: {sizes: ["{{ v0 | length }}", "{{ long | length }}"]}'
    )
    async with project.working() as client:
        run = await client.run(flow)
        histories = await executions(client, run)
    assert (run.outputs, len(histories) > 1) == ({"sizes": [1901, 80_001]}, True)
    assert max(event.ByteSize() for history in histories for event in history.events[:1]) < 10_000


async def test_a_long_run_with_no_call_in_it_still_yields(project, working):
    flow = project.flow("""
        nodes: {count: {type: loop, max: 3000, nodes: {next: {type: value, value: "{{ (previous or 0) + 1 }}"}}}}
        outputs: {count: "{{ count }}"}
    """)
    assert (await working.run(flow)).outputs == {"count": 3000}
