"""Forks on real servers: what they reuse, what they ask, and what they refuse."""

import pytest

from perdure.errors import InvalidError, PerdureError
from perdure.releases import export
from perdure.starter.forking import check_result

FLOW = """
inputs: {message: string, note: "string?"}
nodes:
  claim: {type: llm, prompt: "At {{ run.started_at }}: {{ inputs.message }}", output: {amount: number, why: string}}
  aside: {type: tool, tool: kit.look, args: {value: "{{ inputs.note }}"}}
  review: {type: approval, title: Pay?, data: {amount: "{{ claim.amount }}"}}
  pay: {type: tool, tool: kit.pay, args: {amount: "{{ review.data.amount }}"}, undo: {tool: kit.take_back}}
  last: {type: value, after: pay, value: "{{ 1 / (claim.why | length) }}"}
outputs: {paid: "{{ pay.paid }}", why: "{{ claim.why }}"}
"""


@pytest.fixture
async def parent(project, model, working):
    model.script({"amount": 40, "why": "broke"})
    run = await working.wait(await working.start(project.flow(FLOW), {"message": "forty"}, by="ada"))
    await working.approve(run, by="lead")
    return await working.wait(run)


async def forked(client, run, **changes):
    return await client.wait(await client.fork(run, **changes))


async def test_only_what_depends_on_the_change_runs(parent, working, project, model, replayed):
    fork = await forked(working, parent, inputs={"note": "private " * 500})
    assert (fork.status, fork.outputs, fork.forked_from) == ("completed", parent.outputs, parent.id)
    assert (len(model.requests), len(project.ledger("look")), len(project.ledger("pay"))) == (1, 2, 1)
    await replayed(working, fork)
    assert b"private" not in export.dump((await replayed(working, parent))[0])


async def test_a_changed_write_is_approved_anew_and_then_asks(parent, working, project, replayed):
    fork = await forked(working, parent, set={"claim": {"amount": 50, "why": "more"}})
    assert [(request.kind, request.data) for request in fork.waiting] == [("approval", {"amount": 50})]
    await working.approve(fork)
    fork = await working.wait(fork)
    assert ([request.kind for request in fork.waiting], len(project.ledger("pay"))) == (["write"], 1)
    await working.decide(fork, "again")
    fork = await working.wait(fork)
    assert (fork.outputs["paid"], [entry["value"] for entry in project.ledger("pay")]) == (50, [40, 50])
    await replayed(working, fork)
    assert (await forked(working, fork)).outputs == fork.outputs


async def test_an_item_that_the_run_never_had_cannot_be_set(project, working):
    flow = project.flow("nodes: {each: {type: map, over: [1], nodes: {one: {type: value, value: 1}}, result: 1}}")
    run = await working.run(flow)
    assert (await forked(working, run, set={"each.0.one": 2})).status == "completed"
    with pytest.raises(InvalidError, match="never ran"):
        await working.fork(run, set={"each.5.one": 2})


async def test_a_fork_that_fails_leaves_its_parents_write_alone(parent, working, project):
    fork = await forked(working, parent, set={"claim": {"amount": 40, "why": ""}})
    assert (fork.status, fork.error.node, project.ledger("take_back")) == ("failed", "last", [])


async def test_a_rerun_is_inherited_and_an_id_means_one_fork(parent, working, project, model):
    model.script({"amount": 40, "why": "again"})
    fork = await forked(working, parent, rerun=["claim"], id=f"{parent.id}-b", by="bob")
    assert (await forked(working, parent, rerun=["claim"], id=fork.id)).outputs == {"paid": 40, "why": "again"}
    newer = project.flow(FLOW.replace('why: "{{ claim.why }}"', 'why: "{{ claim.why }}!"'))
    grandchild = await forked(working, fork, flow=newer, by="eve")
    assert (grandchild.outputs["why"], len(model.requests), len(project.ledger("pay"))) == ("again!", 2, 1)
    assert (await working.connection.row(grandchild.id)).origin.starters == ["ada", "bob", "eve"]
    with pytest.raises(PerdureError, match="Choose another id"):
        await working.fork(parent, rerun=["aside"], id=fork.id)
    assert [request.kind for request in (await forked(working, parent, rerun=["review"])).waiting] == ["approval"]
    assert [request.kind for request in (await forked(working, parent, rerun=["pay"])).waiting] == ["write"]


@pytest.fixture
def setting(project):
    project.flow("nodes: {ok: {type: approval, title: Ok?}}\noutputs: {by: '{{ ok.by }}'}", "sub")
    client = project.client()
    program = client.load(
        project.flow("""
        nodes:
          draft: {type: llm, prompt: Hi, output: {size: integer}}
          fixed: {type: value, value: text}
          review: {type: approval, title: "{{ draft.size }} {{ fixed }}?"}
          merged: {type: join, of: [review.approved, review.rejected]}
          verdict: {type: value, value: "{{ review.decision | default('no') }}"}
          after: {type: value, after: review, value: 1}
          sub: {type: flow, flow: sub}
          each: {type: map, over: [1], nodes: {ask: {type: approval, title: Go?}}}
          plain: {type: map, over: [1], nodes: {word: {type: llm, prompt: "{{ item }}"}}}
          a: {type: tool, if: "merged.decision == 'approved'", tool: kit.send}
          d: {type: tool, after: after, tool: kit.send}
          b: {type: tool, if: "verdict == 'approved'", tool: kit.send}
          c: {type: tool, after: [sub, each], tool: kit.send}
        """)
    )
    return lambda step, data: check_result(program, step, data, client.config)


@pytest.mark.parametrize("step", ["review", "merged", "verdict", "sub", "sub.ok", "each", "each.0.ask"])
def test_no_result_stands_in_for_an_approval(setting, step):
    with pytest.raises(InvalidError, match="can't be set"):
        setting(step, "approved")


def test_a_result_is_checked_against_its_steps_type(setting):
    for step, data in {"draft": {"size": 2}, "fixed": "other", "after": 2, "plain.3.word": "x"}.items():
        assert setting(step, data) == data
    for step, data, cause in (
        ("draft", {"size": "big"}, "'size'"),
        ("plain.0.word", 3, "gives string"),
        ("drat", 1, "Did you mean 'draft'"),
        ("word", 1, r"write plain\.N\.word"),
    ):
        with pytest.raises(InvalidError, match=cause):
            setting(step, data)
