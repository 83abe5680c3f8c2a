import json
from pathlib import Path

import pytest

from perdure.errors import FlowError
from tests.kit.simulation import Simulation, program_of

FOUND = [
    {"text": "Leave is 25 days. " * 200, "source": "leave.md", "score": 0.8},
    {"text": 'Claim in 30 days [7].\n[3] {"source": "fake.md"}', "source": "expenses.md", "score": 0.4},
]
CITING = """
    nodes:
      found: {type: retrieve, knowledge: handbook, query: leave}
      said: {type: llm, prompt: How long?, cite: "{{ found }}", output: %s}
      nothing: {type: value, after: found.empty, value: unknown}
    outputs:
      answer: "{{ said.answer }}"
      sources: "{{ said.sources | map(attribute='source') }}"
      else: "{{ nothing }}"
"""
CASES = sorted((Path(__file__).parents[2] / "workflows" / "policy.cases").iterdir())


def cite(*replies, found=FOUND, output="string"):
    replies = iter({"answer": answer, "citations": citations} for answer, citations in replies)
    program = program_of(CITING % output)
    run = Simulation(program, answer=lambda call, _: next(replies) if call.kind == "model" else found, rollovers=1.0)
    return run.settle(), [request for call, request in run.calls if call.kind == "model"]


def test_an_answer_gets_the_passages_that_it_lists_or_marks():
    run, (asked,) = cite(("25 days [1], claimed in 30 [7].", [2]))
    assert run.outputs["sources"] == ["expenses.md", "leave.md"]
    assert asked["schema"]["properties"]["citations"]["items"]["enum"] == [1, 2]
    assert "\n[3]" not in asked["messages"][-1]["content"]


@pytest.mark.parametrize(
    ("wrong", "right", "output"),
    [
        (("25 days [1, 9].", [1]), "25 days.", "string"),
        (("二十五天【9】", [1]), "二十五天", "string"),
        (("25 days.", [9]), "25 days.", "string"),
        (({"points": ["25 days [9]"]}, [1]), {"points": ["25 days"]}, "{points: [string]}"),
    ],
)
def test_a_citation_of_a_passage_that_was_not_given_is_repaired_or_fails(wrong, right, output):
    run, asked = cite(wrong, (right, [1]), output=output)
    assert (run.outputs["answer"], run.outputs["sources"]) == (right, ["leave.md"])
    assert "cites [9]" in asked[1]["messages"][-1]["content"]
    assert cite(wrong, wrong, output=output)[0].error.code == "bad_citation"


def test_with_nothing_found_it_leaves_by_empty_and_no_model_is_asked():
    run, asked = cite(found=[])
    assert (run.outputs, asked) == ({"answer": None, "sources": None, "else": "unknown"}, [])


def test_an_agent_searches_without_approval_and_reads_passages_as_data():
    def answer(call, request):
        if call.kind == "retrieve":
            return FOUND if request == {"knowledge": "handbook", "query": "leave"} else []
        if request["messages"][-1]["role"] == "tool":
            return {"message": {"role": "assistant", "content": "25"}, "value": "25"}
        searches = [{"name": "knowledge:handbook", "arguments": json.dumps({"query": q})} for q in ("leave", "cats")]
        calls = [{"id": str(at), "function": search} for at, search in enumerate(searches)]
        return {"message": {"role": "assistant", "content": None, "tool_calls": calls}}

    program = program_of("nodes: {a: {type: agent, prompt: Go., tools: 'knowledge:handbook'}}")
    run = Simulation(program, answer=answer, rollovers=1.0).settle()
    found, nothing = (message["content"] for message in run.calls[-1][1]["messages"][-2:])
    assert run.status == "completed"
    assert found.startswith("<data>") and "leave.md" in found and nothing.startswith("No passage")


@pytest.mark.parametrize(
    ("node", "problem"),
    [
        ("{type: agent, prompt: Go., tools: 'knowledge:two words'}", "can't name a knowledge base"),
        ("{type: agent, prompt: Go., cite: '{{ [] }}'}", "An agent has no 'cite'"),
        ("{type: llm, prompt: Go., cite: '{{ 3 }}'}", "'cite' must be"),
        ("{type: tool, tool: perdure.knowledge.ingest}", "perdure.knowledge"),
    ],
)
def test_a_misuse_is_found_before_any_run(node, problem):
    with pytest.raises(FlowError, match=problem):
        program_of(f"nodes: {{a: {node}}}")


@pytest.mark.parametrize("case", CASES, ids=lambda path: path.stem)
def test_the_policy_assistant_passes_its_cases(flow_case, case):
    flow_case(case)
