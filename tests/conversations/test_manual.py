"""The manual's examples, and the commands as a person uses them."""

import re
import shlex

import pytest

from perdure.testing import Say
from tests.kit.cli import Terminal, perdure, perdure_json
from tests.kit.project import REPO
from tests.test_docs import run_script

PAGE = (REPO / "docs/conversations.md").read_text("utf-8")


def block(language):
    return re.search(f"```{language}\n(.*?)```", PAGE, re.DOTALL)[1]


@pytest.fixture
def cafe(project, model):
    project.write("workflows/cafe.yaml", block("yaml"))


def test_the_page_runs_and_each_command_finds_the_session_where_the_last_left_it(project, cafe, model):
    for example in block("console").split("$ perdure ")[1:]:
        command, _, shown = example.partition("\n")
        assert perdure(project, *shlex.split(command)).stdout == shown
    model.script({"message_is": "new request"}, "Until six.")
    run = perdure_json(project, "run", "cafe", "--session", "tuesday", "--input", "message=When are you open?")
    assert run["outputs"] == {"reply": "Until six."}
    assert model.requests[-1]["messages"][0]["content"] == "Coffee again"
    printed = run_script(project, project.write("talk.py", block("python")))
    assert printed == "asking How many cups?\nreply 3 coming up.\ndone \n"
    assert perdure(project, "sessions", "monday", "--user", "u-17").stdout.endswith("> 3\n3 coming up.\n")
    assert perdure_json(project, "memory", "search", "--user", "u-17") == [{"key": "cups", "value": 3, "score": 1}]
    assert perdure(project, "erase", "u-17").stdout == "Erased u-17: 1 session, 2 messages, 1 run, 1 fact.\n"


def test_a_terminal_shows_the_reply_while_it_is_written_and_obeys_none_of_it(project, cafe, model):
    model.script(Say("Good \x1b[2Jmorning " + "to you " * 200, chunk_delay=0.2))
    terminal = Terminal(project, "chat", "cafe")
    terminal.answer(">", "Hello")
    terminal.expect("Good \\x1b[2Jmorning to you")
    terminal.type("\x03")
    assert terminal.finish() == 130
