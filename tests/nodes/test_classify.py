import pytest

from perdure.errors import FlowError, PerdureError
from tests.kit.simulation import Simulation, program_of

FLOW = """
    nodes:
      intent: {type: classify, text: x, labels: {a: A, b: B, c: C}, ends: [a, b, c, otherwise], MORE}
      any: {type: join, of: [intent, intent.otherwise]}
    outputs: {result: "{{ any }}"}
"""


def classified(more, answer):
    return Simulation(program_of(FLOW.replace("MORE", more)), answer=answer).settle()


def fail(call, request):
    raise PerdureError("down", "The model is down.")


@pytest.mark.parametrize(
    ("more", "exits", "result"),
    [
        ("fallback: b", ["b"], {"label": "b", "confidence": 0}),
        ("fallback: otherwise", ["otherwise"], {"label": "otherwise", "confidence": 0}),
        ("fallback: {label: b}", ["b"], {"label": "b", "confidence": 0}),
        ("fallback: {label: b, confidence: 0.5}", ["b"], {"label": "b", "confidence": 0.5}),
        ("fallback: \"{{ 'b' }}\"", ["b"], {"label": "b", "confidence": 0}),
        ("multiple: true, fallback: [c, a]", ["c", "a"], {"label": "c", "confidence": 0, "labels": ["c", "a"]}),
        ("multiple: true, fallback: []", ["otherwise"], {"label": "otherwise", "confidence": 0, "labels": []}),
    ],
)
def test_a_fallback_is_a_label_a_list_of_them_or_a_result(more, exits, result):
    run = classified(more, fail)
    assert (run.logged("step_finished")[0]["exits"], run.outputs["result"]) == (exits, result)


@pytest.mark.parametrize(
    ("more", "code"),
    [
        ("fallback: d", "wrong_type"),
        ("fallback: [a, b]", "wrong_type"),
        ("fallback: {}", "bad_fallback"),
        ("rules: {a: [fine, '/(/']}", "bad_rule"),
        ("rules: {a: ' '}", "bad_rule"),
        ("min_confidence: true", "bad_setting"),
        ("retry: {attempts: true}", "bad_setting"),
    ],
)
def test_a_wrong_setting_is_found_before_a_run(more, code):
    with pytest.raises(FlowError) as caught:
        classified(more, fail)
    assert [(problem.code, problem.line) for problem in caught.value.problems] == [(code, 4)]


def test_each_doubtful_label_of_several_is_confirmed_on_its_own():
    scores = [{"label": label, "confidence": score} for label, score in {"c": 0.5, "a": 0.9, "b": 0.6}.items()]
    run = classified("multiple: true, confirm_below: 0.8", lambda call, request: {"labels": scores})
    for label, decision in (("b", "rejected"), ("c", "approved")):
        (request,) = run.requests
        assert request.title == f"Is this about {label}?"
        run.decide(request.id, decision)
    assert run.outputs["result"] == {"label": "a", "confidence": 0.9, "labels": ["a", "c"]}
