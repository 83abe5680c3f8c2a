"""The rules that every node shares, each on the smallest flow that shows it."""

import pytest

from perdure.errors import FlowError
from tests.kit.simulation import HOLD, Simulation, echo, program_of


def run_of(text, inputs=None, answer=echo):
    return Simulation(program_of(text), inputs, answer).settle()


@pytest.mark.parametrize(("decision", "sent"), [("approved", 1), ("rejected", 0)])
def test_past_a_join_of_its_exits_an_approval_still_means_approved(decision, sent):
    run = run_of("""
        nodes:
          review: {type: approval, title: x}
          either: {type: join, of: [review.approved, review.rejected]}
          write: {type: tool, after: [review, either], tool: kit.send}
        outputs: {said: "{{ either.decision }}"}
    """).decide("review", decision)
    assert (run.outputs, len(run.calls)) == ({"said": decision}, sent)


def test_a_failure_waits_for_calls_in_flight_and_begins_no_more():
    run = run_of(
        """
        nodes:
          slow: {type: tool, tool: kit.look}
          bad: {type: tool, tool: kit.broken}
          next: {type: tool, after: slow, tool: kit.send}
        """,
        answer=lambda call, request: HOLD if call.id == "slow" else echo(call, request),
    )
    assert (run.status, run.held, run.cancelled) == ("running", ["slow"], [])
    assert (run.release("slow", 1).status, run.error.node) == ("failed", "bad")
    assert [event["call"] for event in run.logged("call")] == ["bad", "slow"]


@pytest.mark.parametrize("limit", ["timeout", "deadline"])
def test_a_limit_on_a_body_stops_its_calls_and_withdraws_its_requests(limit):
    run = run_of(
        """
        nodes:
          each:
            type: map
            over: [1]
            on_error: skip
            LIMIT: 1m
            nodes: {a: {type: tool, tool: kit.look}, b: {type: ask, title: x}}
          why: {type: value, after: each.error, value: ["{{ errors.each.code }}", "{{ errors.each.items }}"]}
        outputs: {why: "{{ why }}"}
        """.replace("LIMIT", limit),
        answer=lambda call, request: HOLD,
    )
    assert len(run.sleep(59).requests) == 1
    assert (run.sleep(1).outputs, run.cancelled, run.requests) == ({"why": [limit, []]}, ["each.0.a"], [])


def test_retry_and_cache_come_from_the_nearest_giver_field_by_field(project):
    project.flow("defaults: {retry: {backoff: 3}, cache: 3s}\nnodes: {a: {type: llm, prompt: x}}", "own")
    project.flow("nodes: {a: {type: llm, prompt: x}}", "plain")
    project.flow("""
        defaults: {retry: {jitter: 9s, delay: 9s}, cache: 9s, timeout: 9s}
        nodes:
          outer:
            type: loop
            max: 1
            timeout: 1h
            retry: {attempts: 7, delay: 7s}
            cache: 7s
            nodes:
              a: {type: llm, prompt: x, retry: {attempts: 2}}
              own: {type: flow, flow: own, retry: {backoff: 5, attempts: 5}}
              plain: {type: flow, flow: plain}
    """)
    run = Simulation(project.client().load("main")).settle()
    settings = {
        call.id: (
            call.retry.attempts,
            call.retry.delay,
            call.retry.backoff,
            call.retry.jitter,
            call.cache,
            call.timeout,
        )
        for call, _ in run.calls
    }
    assert settings == {
        "outer.1.a": (2, 7, 1.6, 9, 7, 9),
        "outer.1.own.a": (5, 7, 3, 1, 3, None),
        "outer.1.plain.a": (7, 7, 1.6, 1, 7, None),
    }


def test_a_default_system_prompt_is_ordered_and_checked_like_a_nodes_own():
    flow = """
        defaults: {system: "Be {{ tone }}."}
        nodes:
          a: {type: llm, prompt: x}
          tone: {type: tool, tool: kit.echo, args: {value: brief}}
    """
    assert run_of(flow).calls[1][1]["messages"][0]["content"] == "Be brief."
    with pytest.raises(FlowError, match="Did you mean 'tone'"):
        program_of(flow.replace("{{ tone }}", "{{ tome }}"))


def test_a_flow_that_calls_itself_ends_by_its_condition_or_at_the_depth_limit():
    flow = """
        inputs: {n: integer}
        nodes: {again: {type: flow, if: inputs.n > 0, flow: main, inputs: {n: "{{ inputs.n - 1 }}"}}}
        outputs: {sum: "{{ inputs.n + again.sum | default(0) }}"}
    """
    assert run_of(flow, {"n": 10}).outputs == {"sum": 55}
    assert run_of(flow, {"n": 100}).error.code == "too_deep"


@pytest.mark.parametrize(
    ("node", "words"),
    [
        ('{type: map, over: "{{ inputs.x }}", nodes: {b: {type: value, value: 1}}}', "must give a list"),
        ('{type: value, value: "{{ inputs.x.y }}"}', "'y'"),
        ('{type: value, if: "inputs.x > 1", value: 1}', "inputs.x > 1"),
        ('{type: wait, for: "{{ inputs.x }}"}', "not a duration"),
        ('{type: tool, tool: kit.broken, fallback: "{{ inputs.x.y }}"}', "'y'"),
        ('{type: value, value: "{{ inputs.x.y }}", fallback: "{{ inputs.x.z }}"}', "'z'"),
    ],
)
@pytest.mark.parametrize("data", ["text", "text" * 1000], ids=["inline", "stored"])
def test_what_the_checker_could_not_know_fails_the_node_by_name(node, words, data):
    run = run_of("inputs: {x: any}\nnodes: {a: NODE}".replace("NODE", node), {"x": data})
    assert (run.status, run.error.node) == ("failed", "a")
    assert words in run.error.message and run.error.code != "internal"
