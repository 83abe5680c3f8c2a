"""Cases run with no server, and never write."""

import json
import re
from xml.etree import ElementTree

import pytest

from perdure.config import load_config
from perdure.errors import FlowError
from perdure.testing import cases, reports
from perdure.testing.plugin import flow_case  # noqa: F401
from perdure.testing.running import run_files
from tests.kit.cli import perdure, perdure_json
from tests.kit.project import REPO

FLOW = """
inputs: {message: string}
nodes:
  claim: {type: llm, prompt: "How much? {{ inputs.message }}", output: {amount: number}}
  review: {type: approval, title: Pay?, data: {amount: "{{ claim.amount }}"}, timeout: 3d, ends: expired}
  pay: {type: tool, tool: kit.pay, args: {amount: "{{ review.data.amount }}"}}
outputs: {paid: "{{ pay.paid }}"}
"""
CASE = {
    "inputs": {"message": "forty"},
    "replies": {"claim": {"amount": 40}, "pay": {"paid": 40}},
    "decisions": {"review": "approved"},
}


@pytest.fixture
def run_case(project):
    project.flow(FLOW)

    async def run(live=False, **written):
        file = project.write("workflows/main.cases/one.yaml", json.dumps(CASE | written))
        return (await run_files(load_config(project.root), [file], live=live))[0]

    return run


@pytest.mark.parametrize(
    ("written", "fault"),
    [
        ({"expect": {"path": "review.approved", "calls": ["pay"], "that": "calls[0].args.amount == 40"}}, None),
        ({"decisions": {"review": "expired"}, "expect": {"path": "review.expired", "calls": []}}, None),
        ({"failures": {"pay": "declined"}, "expect": {"error": "pay"}}, None),
        ({"node": "pay", "given": {"review": {"data": {"amount": 3}}}, "expect": {"that": "pay.paid == 40"}}, None),
        ({"node": "pay"}, "reads review"),
        ({"decisions": {}}, "waiting, not completed. review: the case has no decision"),
        ({"decisions": {"review": {"decision": "approved", "data": {"amount": "x"}}}}, "refused"),
        ({"replies": {"claim": {"amount": 40}}}, "no reply from .*pay"),
        ({"replies": {"claim": {"amount": "lots"}}}, "does not fit its type"),
        ({"replies": {"clam": 1}}, "Did you mean 'claim'"),
        ({"expect": {"outptus": {}}}, r"one.yaml:1: .*Did you mean 'outputs'"),
        ({"expect": {"outputs": {"paid": 41}}}, "is 40, not 41"),
        ({"expect": {"calls": []}}, "was not expected"),
        ({"expect": {"path": "review.rejected"}}, "path lacks"),
        ({"expect": {"skipped": "pay"}}, "should have been skipped"),
        ({"expect": {"that": "claim.amount > 50"}}, "is false"),
        ({"expect": {"max_cost": 1}}, "unknown"),
        ({"usage": {"claim": {"known_cost": 2, "calls": 1}}, "expect": {"max_cost": 1}}, "used 2 US dollars"),
    ],
)
async def test_a_case_passes_or_says_why_not(run_case, project, written, fault):
    result = await run_case(**written)
    assert re.search(fault, result.faults[0]) if fault else result.faults == []
    assert project.ledger() == []
    assert len(ElementTree.fromstring(reports.as_junit([result]))[0]) == bool(fault)


async def test_live_asks_the_model_and_a_judge_and_still_writes_nothing(run_case, project, model):
    model.script({"amount": 7}, {"reason": "It is rude.", "met": False})
    result = await run_case(live=True, expect={"that": "claim.amount == 7", "judge": "It is polite."})
    assert (result.faults, project.ledger()) == (["Judged unmet: It is polite. It is rude."], [])
    figures = reports.figures([result])
    assert (figures["pass_rate"], figures["tool_success"], figures["tokens"] > 0) == (0, 1, True)


def test_the_fixture_scripts_an_agent_code_and_events(project, flow_case):  # noqa: F811
    project.flow("""
        nodes:
          helper: {type: agent, prompt: Go, tools: [kit.look, kit.send]}
          news: {type: wait, event: news, timeout: 1d}
          twice: {type: code, code: "x * 2", args: {x: "{{ news }}"}}
        outputs: {said: "{{ helper }}", twice: "{{ twice }}"}
        """)
    written = {
        "folder": project.root,
        "turns": {"helper": [{"tool": "look", "args": {"value": 1}}, {"tool": "send"}, "Done."]},
        "tools": {"look": 1, "send": {"sent": None}},
        "decisions": {"helper": "approved"},
    }
    trace = flow_case("main", **written, events=[{"name": "news", "data": 4}], expect={"calls": ["look", "send"]})
    assert (trace.outputs, project.ledger()) == ({"said": "Done.", "twice": 8}, [])
    with pytest.raises(pytest.fail.Exception, match="expired"):
        flow_case("main", **written, events=[{"name": "news", "data": 4, "after": "2d"}])


def test_any_text_survives_being_saved(tmp_path):
    texts = ["1e3", "0o7", "no", "~", "a\n b \n", "\0", "\x85", "2020-01-01", ".5", "é{{ x }}", "", "<<"]
    cases.write_case(tmp_path / "case.yaml", case := cases.Case(inputs={"texts": texts, "tiny": 1e-7, "none": None}))
    assert cases.read_case(tmp_path / "case.yaml") == case
    with pytest.raises(FlowError, match="x:1"):
        cases.parse_case("[]", "x")


def test_the_shipped_cases_and_the_manuals_pass(project):
    project.copy_examples()
    (example,) = re.findall(r"```yaml\n(.*?)```", (REPO / "docs/testing.md").read_text(), re.S)[:1]
    project.write("workflows/refund.cases/manual.yaml", example)
    report = perdure_json(project, "test", "--junit", "junit.xml")
    assert report["passed"] == report["cases"] == len(ElementTree.parse(project.root / "junit.xml").getroot()) >= 4
    alone = perdure_json(project, "test", "refund", "--node", "claim", "--input", "message=Ten")
    assert alone["calls"][0]["request"]["messages"][0]["content"].endswith("why? Ten")


async def test_from_a_wrong_answer_to_a_fork_and_a_saved_case(project, model, client):
    flow, nowhere = project.flow(FLOW), {"TEMPORAL_ADDRESS": "unused"}
    model.script({"amount": 400})
    async with project.working() as working:
        await working.reject(run := await working.run(flow, {"message": "forty"}))
        await working.wait(run)
    project.write("run.json", perdure(project, "history", run.id).stdout)
    shown = perdure(project, "replay", "run.json", "--step", "claim", **nowhere).stdout
    assert all(words in shown for words in ("How much? forty", "amount: 400", "Replayer passed 1 history"))
    downloaded = await client.connection.temporal.get_workflow_handle(run.id).fetch_history()
    assert perdure_json(project, "replay", str(project.write("temporal.json", downloaded.to_json())))["ok"]

    fork = perdure_json(project, "fork", run.id, "--set", 'claim={"amount": 40}')
    assert fork["waiting"][0]["data"] == {"amount": 40}
    assert "+ amount: 40\n" in perdure(project, "diff", run.id, fork["id"], status=1).stdout
    assert "The same" in perdure(project, "diff", run.version[:8], str(flow)).stdout

    perdure(project, "test", "--save", "run.json", "--name", "wrong", **nowhere)
    project.write("old.yaml", flow.read_text())
    project.flow(FLOW.replace("How much?", "What sum?"))
    assert "claim (unjudged)" in perdure(project, "replay", "run.json", "--flow", "main", status=1).stdout
    said = perdure(project, "test", "--against", "old.yaml", status=1).stdout
    assert re.search(r"prompt has changed.*--refresh.*pass rate +0% +100%", said, re.S)
    perdure(project, "test", "--refresh")
