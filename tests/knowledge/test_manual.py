import re
import shlex
import shutil

from perdure.nodes import Retrieve
from perdure.nodes.value import Value
from perdure.testing import Say
from tests.kit.cli import Terminal, perdure, perdure_json
from tests.kit.project import REPO

PAGE = (REPO / "docs" / "knowledge.md").read_text()


def examples(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


def test_the_page_has_every_setting():
    assert all(f"\n| `{name}` |" in PAGE for name in Retrieve.model_fields.keys() - Value.model_fields.keys())


def test_the_commands_do_what_the_page_says(project):
    shutil.copytree(REPO / "workflows" / "policy.docs", project.root / "docs")
    project.write("docs/[red]broken.docx", "not Word")
    add, search, listing, remove = (shlex.split(line, comments=True)[1:] for line in examples("sh")[0].splitlines())
    terminal = Terminal(project, *add)
    assert terminal.finish() == 1
    assert b"5/5" in terminal.raw and terminal.text.endswith("handbook: 4 added, 1 failed.")
    assert "Failed docs/[red]broken.docx: It is not a Word document" in terminal.text
    assert re.match(r"\[1\] docs/leave.md .*\nLeave > Annual leave\n", perdure(project, *search).stdout)
    assert perdure_json(project, *remove)["removed"] == ["docs/leave.md"]
    assert "give --yes" in perdure(project, *remove[:3], status=2).stderr
    assert re.search(r"\ndocs/expenses.md +3 +team=people\n(?!docs/leave)", perdure(project, *listing).stdout)


async def test_the_examples_and_the_policy_assistant_run(project, model, working, monkeypatch):
    shutil.copytree(REPO / "workflows" / "policy.docs", project.root / "docs")
    monkeypatch.chdir(project.root)
    exec(examples("python")[0], names := {})
    assert (await names["fill"](working))[0].source == "parking"

    answering, agent = (project.write(f"{at}.yaml", text) for at, text in enumerate(examples("yaml")))
    question = {"question": "How much vacation do I get?"}
    model.script({"answer": "99 days.", "citations": [9]}, {"answer": "25 days.", "citations": [1]})
    assert (await working.run(answering, question)).outputs == {"reply": "25 days. (docs/leave.md)"}
    assert (await working.run(answering, {"question": "Who won the cup?"})).outputs == {"reply": "I don't know."}

    model.script(Say(calls=[("knowledge__handbook", {"query": "vacation"})]), "25 days.")
    assert (await working.run(agent, question)).outputs == {"reply": "25 days."}
    assert "25 days of paid annual leave" in model.requests[-1]["messages"][-1]["content"]

    await working.knowledge.add("policy", "docs")
    model.script({"answer": "每年 6000 元。", "citations": [1]}, {"label": "supported", "confidence": 1})
    run = await working.run(REPO / "workflows" / "policy.yaml", {"message": "培训预算是多少？"})
    assert run.outputs["reply"] == "每年 6000 元。 (Source: docs/benefits.zh.md)"
