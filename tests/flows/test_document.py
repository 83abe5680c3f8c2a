import pytest

from perdure.core.expressions import render
from perdure.errors import FlowError
from perdure.flows.document import read_document


def test_words_times_dates_and_ids_stay_text():
    text = "on: [no, Yes, off, 12:30, 2024-01-02, 007, 1_000, .inf, !!str 1, '2']\n1: [true, ~, -3, 0x1F, 1.5, 1e3]"
    assert read_document(text, "f").data == {
        "on": ["no", "Yes", "off", "12:30", "2024-01-02", "007", "1_000", ".inf", "1", "2"],
        "1": [True, None, -3, 31, 1.5, 1000.0],
    }


def test_an_empty_list_of_approvers_is_refused(project):
    with pytest.raises(FlowError, match="'approvers' is empty"):
        project.load("name: f\nnodes: {a: {type: approval, title: Go, approvers: []}}")


def test_a_mapping_can_merge_an_alias():
    assert read_document("a: &a {x: 1, y: 1}\nb: {y: 2, <<: *a}", "f").data["b"] == {"x": 1, "y": 2}


def test_how_a_file_was_saved_does_not_change_its_version(project, refund):
    version = project.load(refund).version
    for saved in ("\ufeff" + refund, refund.replace("\n", "\r\n"), f"---\n# note\n{refund}\n---\n"):
        assert project.load(saved.encode()).version == version


def test_a_number_where_text_is_wanted_keeps_its_spelling(project):
    flow = project.load("name: 2024\nnodes:\n  a: {type: llm, prompt: true, model: 1.10}").flow
    assert (flow.name, flow.nodes["a"].prompt, flow.nodes["a"].model) == ("2024", "true", "1.10")


def test_a_block_of_one_expression_keeps_its_type_and_quoted_text_its_line_break(project):
    values = ["|\n      {{ 1 }}", ">\n      {{ 1 +\n      1 }}", '"{{ 1 }}\\n"', "|\n      {{ 1 }} {{ 2 }}"]
    nodes = "".join(f"  n{at}:\n    type: value\n    value: {value}\n" for at, value in enumerate(values))
    flow = project.load(f"name: f\nnodes:\n{nodes}").flow
    assert [render(node.value, {}) for node in flow.nodes.values()] == [1, 2, "1\n", "1 2\n"]


NODE = "name: f\nnodes:\n  a:\n    type: llm\n"
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (NODE + "    prompt: {{ run.id }}", 5, "Quote it"),
        (NODE + "    prompt: {{ run.id }} and more", 5, "in quotes"),
        (NODE + "    prompt: Note: this", 5, "holds a colon"),
        (NODE + "    prompt: “{{ run.id }}”", 5, "straight quotes"),
        (NODE + '    prompt: "open\n    system: x', 5, "quotes"),
        (NODE + "\tprompt: x", 5, "not tabs"),
        (NODE + "\u00a0\u00a0\u00a0\u00a0prompt: x", 5, "no-break"),
        (NODE + "    prompt: x\n    prompt: y", 6, "given twice, first on line 5"),
        (NODE + "    prompt: x\n    output: [string]?", 6, '"[string]?"'),
        (NODE + "    prompt: !!python/name:os.system x", 5, "not supported"),
        (NODE + "    prompt: a\0b", 5, "control character"),
        (NODE + "    prompt: x\n---\nname: g", 6, "second document"),
        ((NODE + "    prompt: é").encode("latin-1"), 5, "UTF-8"),
        ("name: f\ndescription:\u00a0x\nnodes: {}", 2, "no-break"),
        ("name:\u00a0f\nnodes: {}", 1, "no-break"),
        ("```yaml\nname: f\n```", 1, "fence"),
        ("# nothing\n", 1, "empty"),
        ("- a\n", 1, "mapping"),
        ("name: f\nnodes:\n  - a: {type: llm}", 2, "no dash"),
        ("name: f\n", 1, "'nodes' is missing"),
        ("a: &a [*a]", 1, "alias"),
        ("a: " + "[" * 10**6, 1, "nested more than 64"),
        ("a:\n  " + "- " * 10**6, 2, "nested more than 64"),
        (BOMB, 16, "aliases"),
        ("a: " + "x" * 5 * 2**20, None, "4 MiB"),
        ("name: f\nnodes:\n" + "".join(f"  n{n}: {{type: value, value: 1}}\n" for n in range(2001)), 2, "2,000"),
    ],
    ids=lambda value: repr(value)[-24:],
)
def test_a_bad_file_gets_one_problem_with_its_line_and_fix(project, text, line, words):
    with pytest.raises(FlowError) as caught:
        project.load(text)
    [problem] = caught.value.problems
    assert (problem.line, words in str(problem)) == (line, True), str(problem)
