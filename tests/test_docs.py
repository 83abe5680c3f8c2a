"""The manual's Python examples run as written, and its links lead somewhere."""

import re
import subprocess

import pytest

from tests.kit.project import REPO

PAGES = [REPO / "README.md", *sorted((REPO / "docs").glob("*.md"))]


def run_script(project, *arguments, typed=""):
    script = project.spawn(*arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    printed, _ = script.communicate(typed)
    assert script.returncode == 0
    return printed


@pytest.fixture
def refunding(project, model):
    project.copy_examples()
    model.script({"label": "refund", "confidence": 1}, {"amount": 40, "reason": "broken"})


def test_the_python_page_runs(project, refunding):
    first, second = re.findall(r"```python\n(.*?)```", (REPO / "docs/python.md").read_text(), re.DOTALL)[:2]
    assert re.search(r"counted\nRefunded\. Receipt R-", run_script(project, project.write("first.py", first)))
    assert run_script(project, project.write("second.py", second)).endswith("5 words\n")


@pytest.mark.parametrize(("typed", "reply"), [("y\n", "Refunded."), ("\n", "Sorry")])
def test_the_starter_program_asks_and_prints_the_reply(project, refunding, typed, reply):
    starter = project.write("starter.py", (REPO / "starter.py").read_text())
    assert f"[y/N] {reply}" in run_script(project, starter, typed=typed)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_pages_and_headings_that_exist(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for target, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if heading:
            titles = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


def test_the_flow_in_the_readme_waits_for_its_approval(project, model):
    project.copy_examples()
    (flow,) = re.findall(r"```yaml\n(.*?)```", (REPO / "README.md").read_text(), re.DOTALL)
    model.script({"amount": 40})
    arguments = ("run", project.write("short.yaml", flow), "--input", "order=A-17", "--input", "message=Broken.")
    assert "Refund 40 on order A-17?" in run_script(project, "-m", "perdure", *arguments, "--json")
