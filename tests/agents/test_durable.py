"""Agents on real Temporal and Postgres, with a model behind a real socket."""

import socket
import sys
from pathlib import Path

import pytest

from benchmarks.agent_storage import history_sizes, measure
from perdure.testing import Fail, Say

MCP_SERVER = str(Path(__file__).parents[1] / "tools" / "mcp_fixture_server.py")


def agent(project, settings):
    return project.flow(f"nodes: {{a: {{type: agent, prompt: Go., {settings}}}}}\noutputs: {{answer: '{{{{ a }}}}'}}")


def told(model):
    return [message["content"] for message in model.requests[-1]["messages"] if message["role"] == "tool"]


async def test_two_hundred_turns_of_4_kb_hold_under_two_and_a_half_megabytes(project, own_stack):
    found = await measure(project.root, 200, queued=True)
    assert (found.answer, found.tool_calls) == ("Read 200 pages.", 200)
    assert 200 * 4096 < found.history_bytes + found.postgres_bytes < 2_500_000


async def test_a_killed_worker_costs_at_most_the_call_in_flight(project):
    project.settings("[limits]\nhistory_events = 100")
    found = await measure(project.root, 30, kills=1, context="40000")
    assert found.answer == "Read 30 pages." and found.tool_calls <= 31 and found.executions > 2


async def test_parallel_approvals_and_provider_fields_outlast_rollovers_and_a_new_worker(project, model):
    project.settings("[limits]\nhistory_events = 50")
    looks = [Say(calls=[("look", {"value": n})], extra={"reasoning_content": f"thought {n}"}) for n in range(6)]
    model.script(*looks, Say(calls=[("pay", {"amount": 1}), ("pay", {"amount": 2})]), {"paid": 2})
    async with project.working() as client:
        run = await client.run(agent(project, "tools: [kit.look, kit.pay], output: {paid: number}"))
    by_amount = {request.data["amount"]: request for request in run.waiting}
    async with project.working() as client:
        await client.approve(run, by_amount[2])
        await client.reject(run, by_amount[1], comment="a duplicate")
        run = await client.wait(run)
        assert len(await history_sizes(client, run.id)) > 1
    assert run.outputs == {"answer": {"paid": 2}} and [entry["value"] for entry in project.ledger("pay")] == [2]
    assert "a duplicate" in told(model)[-2] and len(model.requests) == 8
    thoughts = [message.get("reasoning_content") for message in model.requests[-1]["messages"]]
    assert list(filter(None, thoughts)) == [f"thought {n}" for n in range(6)]


async def test_malformed_arguments_run_nothing_and_get_a_bounded_number_of_tries(project, model, working):
    model.respond = lambda body: Say(calls=[("look", '{"value": ')])
    run = await working.run(agent(project, "tools: kit.look"))
    assert (run.error.code, len(model.requests), project.ledger()) == ("tools_failed", 4, [])
    assert "not valid JSON" in told(model)[0]


async def test_a_retry_sees_the_same_conversation_and_repeats_no_call_and_no_question(project, model, working):
    calls = [("broken", {"until": "fixed"}), ("send", {"value": 1})]
    model.script(Say(calls=calls), Fail(401), "done")
    run = await working.run(agent(project, "tools: [kit.broken, kit.send]"))
    await working.approve(run)
    assert (await working.wait(run)).error.code == "bad_key"
    project.open_gate("fixed")
    run = await working.wait(await working.retry(run))
    assert (run.outputs, len(project.ledger()), run.usage.calls) == ({"answer": "done"}, 2, 2)
    assert model.requests[1]["messages"] == model.requests[2]["messages"]


async def test_values_beyond_temporals_payload_limit_pass_both_ways(project, model, working):
    large = "y" * 3_000_000
    model.script(Say(calls=[("text", {"size": 5_000_000}), ("echo", {"value": large})]), "done")
    run = await working.run(agent(project, "tools: [kit.text, kit.echo], parallel_tools: true"))
    assert run.outputs == {"answer": "done"} and all("characters cut" in result for result in told(model))
    assert sum(await history_sizes(working, run.id)) < 50_000
    results = [update.facts["value"] for update in await working.events(run) if update.facts.get("type") == "tool"]
    assert sorted(map(len, results)) == [3_000_000, 5_000_000]


async def test_one_tool_a_turn(project, model, working):
    model.script(Say(calls=[("look", {"value": 1}), ("look", {"value": 2})]), "done")
    await working.run(agent(project, "tools: kit.look, parallel_tools: false"))
    assert [entry["value"] for entry in project.ledger()] == [1] and len(told(model)) == 1


@pytest.mark.parametrize("transport", ["stdio", "http"])
async def test_an_mcp_servers_tools_are_writes_unless_the_settings_say_otherwise(project, model, transport):
    address = f"command = '{sys.executable}'\nargs = ['{MCP_SERVER}']"
    if transport == "http":
        with socket.create_server(("127.0.0.1", 0)) as listener:
            project.spawn(MCP_SERVER, str(listener.fileno()), pass_fds=[listener.fileno()])
            address = f"url = 'http://127.0.0.1:{listener.getsockname()[1]}/mcp'"
    project.settings(f"[mcp.shop]\n{address}\nreads = ['get_*', 'refuse']")
    model.script(Say(calls=[("get_text", {"size": 3}), ("refuse", {}), ("add", {"a": 2, "b": 3})]), "done")
    async with project.working() as client:
        run = await client.run(agent(project, "tools: 'mcp:shop'"))
        assert [(request.data, "mcp:shop/add" in request.title) for request in run.waiting] == [
            ({"a": 2, "b": 3}, True)
        ]
        await client.approve(run)
        assert (await client.wait(run)).outputs == {"answer": "done"}
    assert len(model.requests[0]["tools"]) == 7
    assert "xxx" in told(model)[0] and "Out of stock" in told(model)[1] and '{"sum":5}' in told(model)[2]
