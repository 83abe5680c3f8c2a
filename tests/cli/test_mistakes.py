"""What is refused, or answered, before any service starts."""

import json
import os
import subprocess
import sys

import pytest

from tests.kit.cli import perdure, perdure_json
from tests.kit.project import REPO, Project

GOOD = "inputs: {count: integer}\nnodes: {twice: {type: value, value: '{{ inputs.count * 2 }}'}}"
BAD = "nodes:\n  a: {type: value, value: '{{ nobody }}'}\n  b: {type: valu, value: 1}"


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("PERDURE_HOME", str(tmp_path / "home"))
    with Project(tmp_path / "project") as project:
        project.flow(GOOD, "good")
        project.flow(BAD, "bad")
        yield project
    assert not (tmp_path / "home").exists()


def test_validate_reports_every_problem_with_its_line(project):
    done = perdure(project, "validate", status=2)
    assert done.stdout.startswith("workflows/good.yaml: ok")
    assert [line.split(": ")[0] for line in done.stderr.splitlines()] == [
        "workflows/bad.yaml:3",
        "workflows/bad.yaml:4",
    ]
    error = perdure_json(project, "run", "bad", status=2)["error"]
    assert (error["code"], [problem["line"] for problem in error["problems"]]) == ("invalid_flow", [3, 4])


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["run", "good", "--input", "count=many"], "invalid_input", "'many' is not integer"),
        (["start", "good"], "invalid_input", "count"),
        (["run", "good", "--input-file", "absent.json"], "invalid_input", "absent.json"),
        (["run", "good", "--input", "count=1", "--id", ""], "invalid_input", "--id"),
        (["wait", "some-run", "--timeout", "soon"], "usage", "not a duration"),
        (["rnu"], "usage", "rnu"),
    ],
)
def test_a_mistake_is_one_json_error(project, arguments, code, words):
    error = perdure_json(project, *arguments, status=2)["error"]
    assert (error["code"], words in error["message"]) == (code, True), error


def test_what_a_tool_module_prints_stays_out_of_the_json(project):
    project.write("noisy.py", "from perdure import tool\nprint('hello')\n@tool\ndef act() -> int:\n    'Act.'\n")
    project.flow("nodes: {a: {type: tool, tool: noisy.act}}")
    done = perdure(project, "validate", "main", "--json")
    assert (json.loads(done.stdout)["flows"][0]["flow"], done.stderr) == ("main", "hello\n")


def test_a_missing_extra_is_reported_before_any_server_starts(tmp_path):
    project = Project(tmp_path / "project")
    project.flow("nodes: {a: {type: llm, prompt: Hello}}")
    script = "import sys; sys.modules['gguf'] = None; from perdure.cli import main; main()"
    env = project.environment(PERDURE_HOME=str(tmp_path / "home"), PERDURE_CACHE=str(tmp_path / "cache"))
    command = [sys.executable, "-c", script, "run", "main"]
    done = subprocess.run(command, cwd=project.root, env=env, capture_output=True, text=True)
    assert (done.returncode, "perdure[local-model]" in done.stderr) == (1, True)
    assert not list(tmp_path.glob("home/*/process.json"))


@pytest.mark.parametrize("arguments", [["--help"], ["validate", "good"]])
def test_quick_commands_import_nothing_heavy(project, arguments):
    log = perdure(project, *arguments, PYTHONPROFILEIMPORTTIME="1").stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert imported & {"click", "temporalio", "openai", "rich", "asyncpg", "aiohttp", "mcp", "rattler"} == {"click"}


def test_graph_and_schema_print_their_formats(project):
    assert perdure(project, "graph", "good").stdout == 'flowchart TD\n  n1["twice (value)"]\n'
    assert "Node" in json.loads(perdure(project, "schema").stdout)["$defs"]


def test_a_closed_pipe_is_quiet(project):
    reading, writing = os.pipe()
    os.close(reading)
    process = project.spawn("-m", "perdure", "schema", stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (process.communicate()[1], process.returncode) == (b"", 141)


def test_init_writes_a_valid_project_and_overwrites_nothing(project):
    own = project.write("my shop/worker.py", "mine")
    assert "cd 'my shop'" in perdure(project, "init", "my shop").stdout
    project.root = own.parent
    assert own.read_text() == "mine"
    assert (project.root / "starter.py").read_bytes() == (REPO / "starter.py").read_bytes()
    settings = (project.root / "perdure.toml").read_text()
    assert 'name = "my-shop"' in settings
    # The commented examples are valid settings too.
    lines = [line[2:] if line[2:3] == "[" or " = " in line else line for line in settings.splitlines()[2:]]
    project.write("perdure.toml", "\n".join(lines))
    project.write("workflows/refund.cases/first.yaml", "inputs: {}")
    assert [found["flow"] for found in perdure_json(project, "validate")["flows"]] == ["refund"]
    assert perdure_json(project, "init")["written"] == []


def test_doctor_starts_nothing_and_names_the_fix(project):
    checks = {check["name"]: check for check in perdure_json(project, "doctor", status=1)["checks"]}
    assert [checks[name]["status"] for name in ("Settings", "Temporal", "Flows")] == ["ok", "failed", "warning"]
    assert "perdure up" in checks["Postgres"]["fix"]
    project.write("perdure.toml", "nmae = 'x'")
    assert "Did you mean 'name'?" in perdure(project, "doctor", status=1).stdout
