"""Attempts at one call, and `retry` of a whole run."""

from itertools import pairwise

import pytest

from perdure import PerdureError
from perdure.activities.recorder import backoff
from perdure.core.node import Retry
from perdure.testing import Fail, Say

ONE_CALL = """
    nodes: {ask: {type: llm, prompt: hello, retry: {attempts: 3, delay: 10ms, jitter: 1ms}}}
    outputs: {answer: "{{ ask }}"}
"""


def test_delays_grow_up_to_their_cap_and_jitter_adds_to_them():
    assert [round(backoff(Retry(), failures, 0), 2) for failures in (1, 2, 3, 9, 999)] == [2, 3.2, 5.12, 60, 60]
    assert backoff(Retry(), 1, 0.5) == 2.5


async def test_a_call_is_retried_until_it_works(project, model, working):
    model.script(Fail(500), Say("cut off", cut=True), "fine")
    run = await working.run(project.flow(ONE_CALL))
    (finished,) = [update for update in await working.events(run) if update.kind == "step_finished"]
    assert (run.outputs, finished.facts["attempts"], len(model.requests)) == ({"answer": "fine"}, 3, 3)


async def test_attempts_are_bounded(project, model, working):
    model.respond = lambda body: Fail(503)
    run = await working.run(project.flow(ONE_CALL))
    assert (run.status, run.error.node, run.error.code, len(model.requests)) == (
        "failed",
        "ask",
        "model_unavailable",
        3,
    )


async def test_retry_after_is_obeyed(project, model, working):
    model.script(Fail(429, headers={"Retry-After": "1"}), "fine")
    await working.run(project.flow(ONE_CALL))
    assert [later.time - earlier.time >= 1 for earlier, later in pairwise(model.requests)] == [True]


@pytest.mark.parametrize(
    ("reply", "code"),
    [
        (Fail(401, code="invalid_api_key"), "bad_key"),
        (Fail(429, code="insufficient_quota"), "quota_exhausted"),
        (Fail(404, code="model_not_found"), "unknown_model"),
    ],
)
async def test_what_cannot_succeed_is_not_retried(project, model, working, reply, code):
    model.respond = lambda body: reply
    run = await working.run(project.flow(ONE_CALL))
    assert (run.error.code, len(model.requests)) == (code, 1)


async def test_a_deadline_bounds_all_attempts(project, working):
    flow = project.flow(
        "nodes: {slow: {type: tool, tool: kit.look, args: {gate: never}, timeout: 1h, deadline: 500ms}}"
    )
    assert (await working.run(flow)).error.code == "deadline"


async def test_retry_goes_on_from_the_failed_node_and_reuses_the_rest(project, model, working):
    flow = project.flow("""
        nodes:
          draft: {type: llm, prompt: hello}
          review: {type: approval, title: "Send {{ draft }}?"}
          mail: {type: tool, after: review, tool: kit.send, args: {value: "{{ draft }}"}}
          beside: {type: tool, after: review, tool: kit.look, args: {value: 1, gate: go}}
          last: {type: tool, tool: kit.broken, args: {value: "{{ mail.sent }}", until: fixed}}
        outputs: {last: "{{ last }}"}
    """)
    run = await working.run(flow)
    await working.approve(run)
    async for update in working.watch(run):
        if update.kind == "step_failed":
            project.open_gate("go")
    failed = await working.get(run)
    assert (failed.status, failed.error.node, failed.error.code) == ("failed", "last", "tool_failed")

    project.open_gate("fixed")
    again = await working.wait(await working.retry(run))

    assert (again.id, again.attempt, again.outputs, again.usage) == (run.id, 2, {"last": "hello"}, failed.usage)
    assert sorted(entry["tool"] for entry in project.ledger()) == ["broken", "broken", "look", "send"]
    assert len(model.requests) == 1
    with pytest.raises(PerdureError, match="nothing in it failed"):
        await working.retry(run)


async def test_retry_does_not_take_both_paths_of_a_handled_failure(project, working):
    flow = project.flow("""
        nodes:
          quote: {type: tool, tool: kit.broken, args: {value: quote, until: fixed}}
          usual: {type: tool, after: quote, tool: kit.send, args: {value: usual}}
          spare: {type: tool, after: quote.error, tool: kit.send, args: {value: spare}}
          either: {type: join, of: [usual, spare]}
          last: {type: tool, after: either, tool: kit.broken, args: {value: last, until: fixed}}
    """)
    run = await working.run(flow)
    project.open_gate("fixed")
    run = await working.wait(await working.retry(run))
    assert (run.status, [entry["value"] for entry in project.ledger("send")]) == ("completed", ["spare"])
