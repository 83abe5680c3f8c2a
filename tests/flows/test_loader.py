import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from perdure.config import Config
from perdure.core.flow import Flow, Program
from perdure.errors import FlowError
from perdure.flows import load_flow, parse_flow
from perdure.flows.document import read_document
from perdure.flows.mermaid import to_mermaid
from perdure.nodes import Llm, Value

LEAF = "name: leaf\nnodes: {a: {type: value, value: 1}}"


def calling(*flows):
    return "name: main\nnodes:\n" + "".join(f"  n{n}: {{type: flow, flow: {f}}}\n" for n, f in enumerate(flows))


def test_a_bare_name_finds_the_projects_flow(project, refund):
    project.write("workflows/refund.yaml", refund)
    program = load_flow("refund", project.config)
    assert Program.model_validate_json(program.encoded).encoded == program.encoded
    with pytest.raises(FlowError, match="Did you mean 'refund'"):
        load_flow("refnd", project.config)


def test_sub_flows_are_found_from_the_file_that_names_them(project):
    project.write("workflows/leaf.yaml", LEAF)
    project.write("workflows/parts/leaf.yaml", LEAF.replace("1", "2"))
    project.write("workflows/parts/mid.yaml", calling("leaf.yaml").replace("main", "mid"))
    program = project.load(calling("leaf", "parts/mid.yaml"))
    assert program.links == {"main": {"leaf": "leaf", "parts/mid.yaml": "mid"}, "mid": {"leaf.yaml": "leaf-2"}}
    assert program.flows["leaf-2"].nodes["a"].value == 2


def test_a_sub_flow_must_exist_inside_the_project(project, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside") / "leaf.yaml"
    outside.write_text(LEAF)
    (project.root / "link.yaml").symlink_to(outside)
    project.write("workflows/bad.yaml", "a: [")
    problems = project.problems(calling(outside, "../link.yaml", "gone", "bad"))
    assert [p.code for p in problems] == ["outside_project", "outside_project", "unknown_flow", "yaml"]


def test_a_program_is_reused_until_a_file_or_the_settings_change(project):
    project.write("workflows/leaf.yaml", LEAF)
    text = calling("leaf") + "  h: {type: http, url: 'https://a.example', secret: crm}"
    first = project.load(text)
    assert load_flow("main", project.config) is first
    project.write("workflows/leaf.yaml", LEAF.replace("1", "2"))
    assert load_flow("main", project.config).version != first.version
    with pytest.raises(FlowError, match="secret"):
        load_flow("main", Config(root=project.root))


def test_text_is_checked_before_it_is_saved(project):
    project.write("workflows/leaf.yaml", LEAF)
    assert list(parse_flow(calling("leaf.yaml"), "workflows/new.yaml", project.config).flows) == ["main", "leaf"]
    with pytest.raises(FlowError, match=r"workflows/new.yaml:3: .*main -> main"):
        parse_flow(calling("new"), "workflows/new.yaml", project.config)


def test_a_flow_built_in_python_is_checked_and_versioned_like_its_file(project):
    built = Flow(name="leaf", nodes={"a": Value(value=1)})
    assert load_flow(built, project.config).version == project.load(LEAF).version
    with pytest.raises(FlowError, match=r"flow 'f': a: .* no field 'x'"):
        load_flow(Flow(name="f", nodes={"a": Llm(prompt="{{ inputs.x }}")}), project.config)
    with pytest.raises(FlowError, match="JSON"):
        load_flow(Flow(name="f", nodes={"a": Value(value=object())}), project.config)


def test_mermaid_shows_bodies_and_exits_and_escapes_text(project):
    text = """
        name: main
        nodes:
          end: {type: branch, cases: {'a"|<b>': true}, ends: otherwise}
          each:
            type: map
            after: 'end.a"|<b>'
            over: [1]
            nodes:
              x: {type: value, value: 1}
              y: {type: value, value: "{{ x | default(0) }}"}
    """
    assert to_mermaid(project.load(text)).splitlines() == [
        "flowchart TD",
        '  n1{"end (branch)"}',
        '  subgraph n2 ["each (map)"]',
        '    n3["x (value)"]',
        '    n4["y (value)"]',
        "  end",
        "  n3 -.-> n4",
        '  n1 -->|"a#34;#124;#60;b#62;"| n2',
    ]


JUNK = st.sampled_from(
    [
        None,
        True,
        0,
        1.5,
        "",
        "x",
        "{{",
        "{{ reply }}",
        "{{ errors.pay }}",
        "map",
        "flow",
        "pay.error",
        [],
        {},
        [[1]],
        {"a": {}},
    ]
)
KEYS = st.sampled_from(
    ["type", "nodes", "after", "of", "if", "fallback", "ends", "inputs", "outputs", "retry", "x", ""]
)


@settings(derandomize=True, max_examples=300, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(data=st.data())
def test_any_damage_to_a_flow_gives_a_program_or_problems_with_lines(project, refund, data):
    def holders(part):
        if isinstance(part, dict):
            yield part
            for inner in part.values():
                yield from holders(inner)

    written = read_document(refund, "f").data
    for _ in range(data.draw(st.integers(1, 3))):
        holder = data.draw(st.sampled_from(list(holders(written))))
        holder[data.draw(KEYS | st.sampled_from([*holder, "x"]))] = json.loads(json.dumps(data.draw(JUNK)))
    try:
        program = parse_flow(json.dumps(written, indent=1), "f.yaml", project.config)
    except FlowError as error:
        assert error.problems
        assert all(problem.line for problem in error.problems)
    else:
        assert Program.model_validate_json(program.encoded).version == program.version
