"""A write is never repeated blindly."""

import pytest

DROPPED = """
    nodes: {mail: {type: tool, tool: kit.drop_line}}
    outputs: {mail: "{{ mail }}"}
"""


async def test_again_repeats_a_write_once_and_under_a_new_key(project, working):
    run = await working.run(project.flow(DROPPED))
    (request,) = run.waiting
    assert "may or may not have happened" in request.title
    assert (await working.decide(run, "again")).status == "counted"
    assert (await working.decide(run, "again", request)).status == "refused"
    run = await working.wait(run)
    first, second = project.ledger()
    assert (run.outputs, first["key"] == second["key"]) == ({"mail": "through"}, False)


async def test_a_failed_unknown_write_asks_again_on_retry(project, working):
    run = await working.run(project.flow(DROPPED))
    (first,) = run.waiting
    await working.decide(run, "fail", by="lead")
    assert (await working.wait(run)).error.code == "unknown_outcome"
    (second,) = (await working.wait(await working.retry(run))).waiting
    assert (second.kind, second.id == first.id, len(project.ledger())) == ("write", False, 1)


async def test_a_write_that_outlasts_its_timeout_is_settled_by_its_late_result(project, working):
    flow = project.flow("""
        nodes: {mail: {type: tool, tool: kit.send, args: {value: 1, gate: go}, timeout: 200ms}}
        outputs: {mail: "{{ mail }}"}
    """)
    run = await working.run(flow)
    assert "gave no answer within 200ms" in run.waiting[0].title
    project.open_gate("go")
    run = await working.wait(run, to_end=True)
    assert (run.outputs, len(project.ledger())) == ({"mail": {"sent": 1}}, 1)


async def test_an_idempotent_write_is_retried_under_one_key_even_by_a_retry_of_the_run(project, working):
    flow = project.flow("""
        nodes: {save: {type: tool, tool: kit.put, args: {failures: 3}, retry: {attempts: 2, delay: 1ms, jitter: 0s}}}
    """)
    run = await working.run(flow)
    assert "may have happened" in run.error.message
    run = await working.wait(await working.retry(run))
    keys = [entry["key"] for entry in project.ledger()]
    assert (run.status, len(keys), len(set(keys))) == ("completed", 4, 1)


@pytest.mark.parametrize(("decision", "sent"), [("again", ["old", "new"]), ("done", ["old"])])
async def test_a_repair_asks_before_a_write_whose_arguments_changed(project, working, decision, sent):
    flow = project.flow("""
        nodes:
          fetch: {type: tool, tool: kit.broken, args: {value: new, until: fixed}, fallback: old}
          mail: {type: tool, tool: kit.send, args: {value: "{{ fetch }}"}}
    """)
    run = await working.run(flow)
    assert (run.status, [warning.node for warning in run.warnings]) == ("completed", ["fetch"])
    project.open_gate("fixed")
    run = await working.wait(await working.retry(run))
    assert "has already made a write" in run.waiting[0].title
    await working.decide(run, decision, data={} if decision == "done" else None)
    run = await working.wait(run)
    assert (run.status, run.warnings, [entry["value"] for entry in project.ledger("send")]) == ("completed", [], sent)


async def test_a_tool_that_needs_approval_is_refused_at_run_time_too(project, working):
    """As when a tool gains `approval=True` after a run has begun."""
    from perdure.core.flow import Flow, Program

    flow = Flow(name="old", nodes={"pay": {"type": "tool", "tool": "tests.kit.tools.pay", "args": {"amount": 1}}})
    run = await working.run(Program(root="old", flows={"old": flow}))
    assert (run.error.code, project.ledger()) == ("not_approved", [])


async def test_a_repair_that_moves_an_item_does_not_repeat_its_write(project, working):
    flow = project.flow("""
        nodes:
          people: {type: tool, tool: kit.broken, args: {value: [a, b], until: fixed}, fallback: [b]}
          each:
            type: map
            over: "{{ people }}"
            nodes: {mail: {type: tool, tool: kit.send, args: {value: "{{ item }}"}}}
    """)
    run = await working.run(flow)
    project.open_gate("fixed")
    run = await working.wait(await working.retry(run))
    assert sorted(request.node for request in run.waiting) == ["each.0.mail", "each.1.mail"]
    assert [entry["value"] for entry in project.ledger("send")] == ["b"]


async def test_a_retry_goes_on_with_a_loop_that_makes_the_same_write_each_round(project, working):
    flow = project.flow("""
        nodes:
          thrice:
            type: loop
            nodes:
              check: {type: tool, if: round == 3, tool: kit.broken, args: {until: fixed}}
              mail: {type: tool, tool: kit.send, args: {value: "{{ check | default('same') }}"}}
    """)
    run = await working.run(flow)
    project.open_gate("fixed")
    run = await working.wait(await working.retry(run))
    assert (run.status, [entry["value"] for entry in project.ledger("send")]) == ("completed", ["same"] * 3)


async def test_a_large_result_is_stored_in_the_transaction_of_its_journal_row_even_by_an_undo(project, working):
    flow = project.flow("""
        nodes:
          mail: {type: tool, tool: kit.send, args: {value: "{{ run.id * 500 }}"},
                 undo: {tool: kit.put, args: {value: "{{ run.id * 600 }}"}}}
          read: {type: tool, tool: kit.echo, args: {value: "{{ mail.sent }}!"}}
          stop: {type: tool, tool: kit.broken, after: read, retry: {attempts: 1}}
    """)
    run = await working.run(flow)
    rows = await working.connection.database.fetch(
        """SELECT call, state, (SELECT count(*) FROM perdure.blobs WHERE blobs.xmin = journal.xmin) AS stored
        FROM perdure.journal WHERE run = $1 AND call <> 'stop' ORDER BY call""",
        run.id,
    )
    assert [tuple(row) for row in rows] == [("mail", "undone", 1), ("mail:undo", "done", 1), ("read", "done", 1)]
