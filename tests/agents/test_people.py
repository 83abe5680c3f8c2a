"""What an agent may do by itself, and what waits for a person."""

import pytest

from perdure.errors import FlowError
from perdure.testing import Say

PAY = [[("kit.pay", {"amount": 5})], "done"]


def plan(*steps, done=False):
    return "update_plan", {"steps": [{"step": step, "done": done} for step in steps]}


def test_each_write_of_a_turn_has_its_own_request_and_a_decision_reaches_only_that_one(agent):
    large = "b" * 300_000
    turn = [("kit.send", {"value": "a"}), ("kit.send", {"value": large}), ("kit.look", {"value": "c"})]
    run = agent("tools: [kit.send, kit.look]", [turn, "done"])
    shown = {request.id: run.data(request.data) for request in run.requests}
    assert shown == {"a:1:0:approval": {"value": "a"}, "a:1:1:approval": {"value": large}}
    assert run.ran == [("look", {"value": "c"})]
    run.decide("a:1:1:approval", comment="only this once")
    assert run.ran[1:] == [("send", {"value": large})] and run.status == "waiting"
    run.decide("a:1:0:approval", "rejected", comment="wrong customer")
    assert (len(run.ran), run.outputs["answer"]) == (2, "done")
    assert "ada rejected it" in run.told[0] and "wrong customer" in run.told[0] and "only this once" in run.told[1]


def test_only_the_approvers_decide_and_the_arguments_run_as_shown(agent):
    run = agent("tools: kit.pay, approvers: grace", PAY)
    run.decide("a:1:0:approval", by="ada").decide("a:1:0:approval", by="grace", data={"amount": 900})
    assert [event["refused"] for event in run.logged("decision")] == ["not_approver", "not_editable"]
    assert run.decide("a:1:0:approval", by="grace").ran == [("pay", {"amount": 5})]
    assert [call.approved for call, _ in run.calls if call.kind == "tool"] == [True]


def test_auto_approve_lets_only_what_it_names_through(agent):
    run = agent("tools: [kit.send, kit.put], auto_approve: kit.p*", [[("kit.send", {}), ("kit.put", {})]])
    assert (run.ran, [request.id for request in run.requests]) == ([("put", {})], ["a:1:0:approval"])


@pytest.mark.parametrize(
    ("settings", "code"),
    [
        ("tools: kit.pay, auto_approve: kit.pay", "needs_approval"),
        ("tools: kit.pay, auto_approve: '*'", "needs_approval"),
        ("tools: kit.look, auto_approve: kit.send", "unknown_tool"),
        ("tools: kit.lok", "unknown_tool"),
        ("tools: 'mcp:desk'", "unknown_server"),
        ("tools: 'flow:absent'", "unknown_flow"),
        ("approvers: '{{ run.user }}'", "bad_setting"),
        ("approvers: []", "bad_setting"),
    ],
)
def test_the_checker_refuses(agent, settings, code):
    with pytest.raises(FlowError) as raised:
        agent(settings, [])
    assert [problem.code for problem in raised.value.problems] == [code]


def test_an_approval_before_the_agent_can_cover_a_tool_that_needs_one(simulate):
    text = """
        nodes:
          review: {type: approval, title: Let it pay}
          a: {type: agent, after: review, prompt: Go., tools: kit.pay, auto_approve: kit.pay}
    """
    assert simulate(text, PAY).decide("review").ran == [("pay", {"amount": 5})]


@pytest.mark.parametrize(
    ("nodes", "asks"),
    [
        ("{n: {type: tool, tool: kit.look}}", False),
        ("{n: {type: tool, tool: kit.send}}", True),
        ("{n: {type: http, method: POST, url: 'https://example.com/'}}", True),
        ("{ok: {type: approval, title: Send}, n: {type: tool, after: ok, tool: kit.send}}", False),
        ("{ok: {type: approval, title: Send}, n: {type: tool, after: ok.rejected, tool: kit.send}}", True),
        ("{m: {type: map, over: [1], result: 1, nodes: {n: {type: flow, flow: sender}}}}", True),
        ("{n: {type: agent, prompt: Go., tools: [kit.send, 'flow:sender']}}", False),
        ("{n: {type: agent, prompt: Go., tools: kit.send, auto_approve: kit.send}}", True),
        ("{n: {type: agent, prompt: Go., tools: ['flow:sender', 'flow:helper'], auto_approve: 'flow:*'}}", True),
    ],
)
def test_a_flow_that_can_write_unasked_is_a_write(agent, nodes, asks):
    def turns(turn, request):
        return [("flow:helper", {})] if turn == 1 and request["tools"][0]["name"] == "flow:helper" else "done"

    flows = {"helper": f"nodes: {nodes}", "sender": "nodes: {n: {type: tool, tool: kit.send}}"}
    run = agent("tools: 'flow:helper'", turns, flows=flows)
    assert ("a:1:0:approval" in [request.id for request in run.requests]) == asks
    assert "send" not in [name for name, _ in run.ran] and run.error is None


def test_a_delegates_failure_goes_back_to_the_model(agent):
    flows = {"helper": "nodes: {n: {type: tool, tool: kit.broken, args: {value: disk}}}"}
    run = agent("tools: 'flow:helper'", [[("flow:helper", {})], "done"], flows=flows)
    assert run.outputs["answer"] == "done" and "broken on disk" in run.told[0]


def test_a_rejection_inside_a_delegate_goes_back_to_the_model(agent):
    body = "{ok: {type: approval, title: Pay}, pay: {type: tool, after: ok, tool: kit.pay, args: {amount: 5}}}"
    flows = {"helper": f"nodes: {{each: {{type: map, over: [1], result: 1, nodes: {body}}}}}"}
    run = agent("tools: 'flow:helper'", [[("flow:helper", {})], "done"], flows=flows)
    run.decide(run.requests[0].id, "rejected", comment="too much")
    assert run.ran == [] and "ada rejected" in run.told[0] and "too much" in run.told[0]


async def test_a_model_that_will_not_conclude_still_leaves_by_exhausted(project, model, working):
    model.respond = lambda body: Say(calls=[(model.requests[0]["tools"][0]["function"]["name"], {"value": "clue"})])
    run = await working.run(
        project.flow("""
            nodes:
              a: {type: agent, prompt: Go., tools: kit.look, max_turns: 2, retry: {attempts: 1}}
              early: {type: value, after: a.exhausted, value: "{{ a }}"}
            outputs: {early: "{{ early }}"}
        """)
    )
    assert "clue" in run.outputs["early"] and [warning.code for warning in run.warnings] == ["exhausted"]


def test_it_can_ask_the_user(agent):
    run = agent("tools: ask_user", [[("ask_user", {"question": "Which order?"})], "done"])
    assert [(request.kind, request.title) for request in run.requests] == [("ask", "Which order?")]
    assert run.decide("a:1:0", "answered", data="A-17").told == ["The user answered: A-17"]


def test_confirming_steps_asks_about_reads_too(agent):
    run = agent("tools: kit.look, confirm: steps", [[("kit.look", {})], "done"])
    assert (run.status, run.ran) == ("waiting", [])
    assert run.decide("a:1:0:approval").ran == [("look", {})]


def test_no_tool_runs_until_its_plan_is_confirmed_and_a_changed_plan_is_confirmed_again(agent):
    def look(value):
        return "kit.look", {"value": value}

    turns = [[look(1)], [plan("guess")], [plan("read"), look(3)], [plan("read", done=True), look(4)], [plan("more")]]
    run = agent("tools: kit.look, confirm: plan", turns)
    assert run.data(run.requests[0].data) == plan("guess")[1]
    assert run.decide("a:2:0:approval", "rejected", comment="read first").ran == []
    assert run.decide("a:3:0:approval").ran == [("look", {"value": 4})]
    assert [request.id for request in run.requests] == ["a:5:0:approval"]
