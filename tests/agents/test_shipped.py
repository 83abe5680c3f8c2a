"""The agents in workflows/, with their own tools."""

import json

import pytest

from perdure.testing import Say
from tests.kit.project import until

CAUSES = [{"cause": cause, "evidence": "logs/checkout.txt:4"} for cause in ("small pool", "slow tax", "coupons")]


@pytest.fixture
async def shipped(project, model, client):
    project.copy_examples()
    project.spawn_worker()
    await until(client.workers)
    return client


async def test_the_investigator_searches_by_itself_and_files_only_after_approval(project, model, shipped):
    searches = [(f"search_{place}", {"words": "pool timeout"}) for place in ("logs", "code", "tickets")]
    model.script(*[Say(calls=searches), {"causes": CAUSES[:2]}, {"causes": CAUSES}] * 2)
    rejected = await shipped.run("investigate", {"incident": "Checkout gives 504"})
    approved = await shipped.run("investigate", {"incident": "Checkout gives 504"})
    found = [message["content"] for message in model.requests[1]["messages"][-3:]]
    assert "logs/checkout.txt:4" in found[0] and "pool_size = 8" in found[1] and "INC-112" in found[2]

    await shipped.reject(rejected)
    assert (await shipped.wait(rejected)).outputs == {"causes": CAUSES, "ticket": None}
    assert not list(project.root.glob("files/tickets/*"))

    await shipped.approve(approved)
    outputs = (await shipped.wait(approved)).outputs
    (filed,) = [json.loads(path.read_text()) for path in project.root.glob("files/tickets/*")]
    assert filed["ticket"] == outputs["ticket"] and "2. slow tax" in filed["body"]


async def test_the_planner_delegates_to_both_agents_and_their_usage_is_the_runs(model, shipped):
    def respond(body):
        task, *later = body["messages"][1:]
        results = [message["content"] for message in later if message["role"] == "tool"]
        if task["content"] in ("logs", "tickets"):
            return results[0] if results else Say(calls=[(f"search_{task['content']}", {"words": "pool"})])
        if not results:
            return Say(calls=[("update_plan", {"steps": [{"step": "Ask both"}]})])
        colleagues = [("analyst", {"question": "logs"}), ("researcher", {"question": "tickets"})]
        return Say(calls=colleagues) if len(results) == 1 else " ".join(results)

    model.respond = respond
    run = await shipped.run("planner", {"goal": "Why is checkout failing?"})
    assert "pool=8/8" in run.outputs["answer"] and "INC-112" in run.outputs["answer"]
    assert run.usage.calls == len(model.requests) == 7


async def test_the_small_real_model_cannot_use_tools_and_the_run_says_so(project, small_model):
    node = "{type: agent, prompt: 'Answer in one word: what colour is grass?', tools: kit.look, temperature: 0}"
    flow = project.flow(f"nodes: {{a: {node}}}")
    async with project.working() as client:
        run = await client.run(flow)
    assert (run.status, [warning.code for warning in run.warnings]) == ("completed", ["no_tool_use"])
