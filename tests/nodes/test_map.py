"""Long maps: bounded work under way, bounded state, and work that grows with the items."""

from tests.kit.simulation import HOLD, Simulation, program_of

LONG = """
    inputs: {items: [string]}
    nodes:
      each:
        type: map
        over: "{{ inputs.items }}"
        on_error: skip
        nodes:
          good: {type: tool, tool: kit.echo, args: {value: "{{ item }}"}}
          bad: {type: tool, if: index % 100 == 7, tool: kit.broken}
        result: "{{ good }}"
    outputs: {each: "{{ each }}", failed: "{{ errors.each.items | length }}"}
"""


def test_state_stays_bounded_and_work_and_storage_grow_with_the_items():
    def measure(count):
        items = [f"item {index:05}" for index in range(count)]
        run = Simulation(program_of(LONG), {"items": items}, seed=1, rollovers=0.005).settle()
        expected = [None if index % 100 == 7 else item for index, item in enumerate(items)]
        assert run.outputs == {"each": expected, "failed": count // 100}
        return run.machine.state.last_task, sum(map(len, run.blobs.values())), max(run.state_sizes)

    (tasks, stored, _), (more_tasks, more_stored, state) = measure(1000), measure(4000)
    assert more_tasks < 4.1 * tasks and more_stored < 4.6 * stored
    assert state < 48 * 1024


def test_no_more_items_than_its_concurrency_are_under_way_and_results_keep_their_order():
    program = program_of("""
        nodes:
          each: {type: map, over: "{{ range(5) }}", concurrency: 2, nodes: {a: {type: tool, tool: kit.echo}}}
        outputs: {each: "{{ each }}"}
    """)
    run = Simulation(program, answer=lambda call, request: HOLD).settle()
    for index in (1, 2, 3, 4):
        assert run.held == ["each.0.a", f"each.{index}.a"]
        run.release(f"each.{index}.a", index)
    assert run.release("each.0.a", 0).outputs == {"each": [0, 1, 2, 3, 4]}


async def test_ten_thousand_items_cross_continue_as_new(project, model):
    project.settings("[limits]\nhistory_events = 60")
    project.flow("""
        nodes:
          each:
            type: map
            over: "{{ range(10000) }}"
            concurrency: 100
            nodes: {seen: {type: tool, if: index % 500 == 0, tool: kit.look, args: {value: "{{ item }}"}}}
            result: "{{ seen | default(index) }}"
        outputs: {each: "{{ each }}"}
    """)
    async with project.working() as client:
        run = await client.run("main")
        temporal = client.connection.temporal
        first = (await temporal.get_workflow_handle(run.id).fetch_history()).events[0]
    assert run.outputs == {"each": list(range(10_000))}
    assert sorted(entry["value"] for entry in project.ledger()) == list(range(0, 10_000, 500))
    started = first.workflow_execution_started_event_attributes
    assert started.continued_execution_run_id and started.input.ByteSize() < 128 * 1024
