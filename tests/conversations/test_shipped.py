"""The pre-sales assistant, and both assistants on the small real model."""

import json

import pytest

from perdure.config import load_config
from perdure.flows import load_flow
from tests.kit.project import REPO


def test_the_sizing_tool_has_eight_seconds_and_two_retries():
    size = load_flow("presales", load_config(REPO)).flow.nodes["size"]
    assert (size.timeout, size.retry.attempts) == (8, 3)


@pytest.mark.timeout(600)
async def test_both_assistants_converse_on_the_small_model_across_a_restart(small_model, project, client):
    async def say(text, flow="presales"):
        message = await client.chat(flow, text, session=flow, user="ada")
        assert message.error is None
        return message

    project.copy_examples()
    project.spawn_worker()
    for name, flow in (("products", "presales"), ("policy", "policy")):
        await client.knowledge.add(name, project.root / f"workflows/{flow}.docs")
    assert "(Source: " in (await say("How many days of annual leave do I get?", "policy")).reply
    assert "terms.md" in (await say("How long is the warranty?")).reply
    assert (await say("Which model do we need?")).reply == "How many people will use it?"

    project.stop_processes()
    answer = await client.sessions.send("presales", "We are about 200 people", session="presales", user="ada")
    project.spawn_worker()
    assert (await client.sessions.wait(answer)).reply == "How many terabytes of data do you have?"
    assert (await say("20")).reply == "I suggest 1 × Tidebox M, at US$7900 in all."
    assert (await say("What is the airspeed of a swallow?", "policy")).reply.startswith("I don't know")

    opened = (await say("我的设备坏了")).reply
    (ticket,) = (project.root / "files/desk/tickets").iterdir()
    assert (ticket.stem in opened, "工单" in opened, json.loads(ticket.read_text())["user"]) == (True, True, "ada")
    assert [(await say("答非所问")).status for _ in range(3)][-1] == "waiting"
    assert len(list((project.root / "files/desk/on-duty").iterdir())) == 2
