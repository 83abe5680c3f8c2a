import re
from pathlib import Path

from perdure.config import load_config
from perdure.nodes import Agent, Llm
from perdure.testing import Say

AGENTS, MONEY = ((Path(__file__).parents[2] / "docs" / page).read_text() for page in ("agents.md", "money.md"))


def example(page, language):
    return re.search(rf"```{language}\n(.*?)```", page, re.DOTALL)[1]


def test_the_page_has_every_setting():
    assert all(f"\n| `{name}` |" in AGENTS for name in Agent.model_fields.keys() - Llm.model_fields.keys())


async def test_the_agent_and_its_reader_run(project, model, working):
    model.script(Say(calls=[("ask_user", {"question": "Which file?"})]), "It is empty.")
    run = await working.run(project.write("support.yaml", example(AGENTS, "yaml")), {"question": "What is in it?"})
    await working.answer(run, "notes.txt")
    exec(example(AGENTS, "python"), names := {})
    assert await names["texts"](working, run) == {"help:2": "It is empty."}


async def test_the_budget_and_the_limits_let_a_small_run_through(project, model):
    project.settings(example(MONEY, "toml"))
    assert load_config(project.root).limits.models["default"].concurrent == 20
    async with project.working() as client:
        run = await client.start(project.write("careful.yaml", example(MONEY, "yaml")), user="ada")
        assert (await client.wait(run)).status == "completed"
