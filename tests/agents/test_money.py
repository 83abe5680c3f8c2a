"""Usage, budgets and limits."""

import asyncio
from itertools import pairwise

import pytest

from perdure.testing import Fail, Say
from tests.kit.project import until
from tests.kit.simulation import Simulation, program_of

PRICED = "[models.default]\nmodel = 'scripted'\ninput_price = 10\noutput_price = 100\n"
QUICK = "defaults: {retry: {delay: 10ms, jitter: 0s}}\n"
AGENT = "nodes: {a: {type: agent, prompt: Go., tools: kit.echo, max_turns: 20}}"


def turn(number):
    return Say(calls=[("echo", {"value": number})], usage=(90, 10))


async def test_usage_is_told_for_each_call_node_and_run_with_failed_attempts(project, model):
    project.settings(PRICED)
    model.script(Say("", usage=(1000, 0)), turn(1), Say("done", usage=(200, 20)), Say("bye", usage=(5, 1)))
    flow = project.flow(QUICK + AGENT.replace("}}", "}, b: {type: llm, after: a, prompt: Bye.}}"))
    async with project.working() as client:
        run = await client.run(flow)
        events = await client.events(run)
    used = {u.call or u.step: (u.usage.input_tokens, u.usage.output_tokens) for u in events if u.usage}
    assert used == {"a:1": (1090, 10), "a:2": (200, 20), "a": (1290, 30), "b": (5, 1)}
    assert (run.usage.input_tokens, run.usage.calls, run.usage.cost) == (1295, 4, pytest.approx(0.01605))


async def test_a_budget_spans_sub_flows_rollovers_and_retries_and_a_person_raises_it_or_stops(project, model):
    project.settings("[limits]\nhistory_events = 30")
    project.flow(AGENT, "inner")
    flow = project.flow("budget: {tokens: 300}\nnodes: {sub: {type: flow, flow: inner}}")
    model.script(*map(turn, range(5)), Say("done", usage=(1, 1)))
    async with project.working() as client:
        run = await client.run(flow)
        assert (run.waiting[0].kind, run.waiting[0].data["used"]["tokens"], len(model.requests)) == ("budget", 300, 3)
        assert (await client.decide(run, "raised", data={"tokens": 300})).status == "refused"
        await client.decide(run, "raised", data={"tokens": 500})
        run = await client.wait(run)
        assert (run.status, len(model.requests)) == ("waiting", 5)
        await client.decide(run, "stop")
        assert (await client.wait(run)).error.code == "budget"

        run = await client.wait(await client.retry(run))
        assert (run.waiting[0].data["budget"], len(model.requests)) == ({"tokens": 500}, 5)
        await client.decide(run, "raised", data={"tokens": 501})
        run = await client.wait(run)
    assert (run.status, run.usage.input_tokens, len(model.requests)) == ("completed", 451, 6)


async def test_an_unknown_price_is_not_zero_so_a_cost_budget_asks_once(project, model, working):
    model.script(turn(1), turn(2), "done")
    run = await working.run(project.flow(f"budget: {{cost: 5}}\n{AGENT}"))
    assert "unknown" in run.waiting[0].title and len(model.requests) == 1
    await working.decide(run, "raised")
    run = await working.wait(run)
    assert (run.status, run.usage.cost) == ("completed", None)


@pytest.mark.parametrize("seed", range(5))
def test_parallel_calls_never_pass_a_budget_of_calls(seed):
    nodes = "{m: {type: map, over: [1, 2, 3, 4, 5, 6], result: '{{ n }}', nodes: {n: {type: llm, prompt: Hi.}}}}"
    run = Simulation(program_of(f"budget: {{calls: 4}}\nnodes: {nodes}"), seed=seed, rollovers=0.3).settle()
    assert (len(run.calls), len(run.requests)) == (4, 1)
    assert run.decide(run.requests[0].id, "raised", data={"calls": 6}).status == "completed"


def test_a_spent_budget_does_not_keep_an_agent_past_its_deadline(simulate):
    nodes = "{a: {type: agent, prompt: Go., tools: kit.look, deadline: 1h, ends: exhausted}}"
    run = simulate(f"budget: {{cost: 0.002}}\nnodes: {nodes}", lambda turn, _: [("kit.look", {"value": turn})])
    assert (run.status, len(run.asked)) == ("waiting", 2)
    assert (run.sleep(3600).status, run.requests) == ("completed", [])


async def test_a_429_is_retried_with_backoff_a_bounded_number_of_times_and_a_spent_quota_never(project, model, working):
    model.respond = lambda body: Fail(429)
    flow = project.flow("nodes: {a: {type: agent, prompt: Go., output: {n: number}, retry: {delay: 50ms, jitter: 0s}}}")
    run = await working.start(flow)
    delays = [update.facts["delay"] async for update in working.watch(run) if update.kind == "retry"]
    assert ((await working.get(run)).error.code, len(model.requests)) == ("rate_limited", 4)
    assert delays == pytest.approx([0.05, 0.08, 0.128])
    model.script(Fail(429, code="insufficient_quota"))
    assert ((await working.run(flow)).error.code, len(model.requests)) == ("quota_exhausted", 5)


def each(node, count):
    body = f"{{type: map, over: {list(range(count))}, result: '{{{{ n }}}}', nodes: {{n: {node}}}}}"
    return f"defaults: {{retry: {{attempts: 1}}}}\nnodes: {{m: {body}}}"


async def test_limits_hold_across_two_workers_and_spend_no_attempts(project, model, client):
    project.settings("""
        [limits]
        worker_calls = 4
        models.seats = {concurrent = 2}
        models.paced = {per_minute = 300}
        user = {concurrent = 3}
        [models]
        seats = {model = "seats"}
        paced = {model = "paced"}
        free = {model = "free"}
    """)
    project.spawn_worker(OPENAI_API_KEY="one"), project.spawn_worker(OPENAI_API_KEY="two")
    inside, most = [], {}

    async def respond(body):
        inside.append(body)
        most[body["model"]] = max(most.get(body["model"], 0), len(inside))
        await asyncio.sleep(0.2)
        inside.pop()
        return "ok"

    async def both_serve():
        return await client.workers() == 2

    model.respond = respond
    await until(both_serve)
    for name, user in (("seats", None), ("paced", None), ("free", "ada")):
        flow = project.flow(each(f"{{type: llm, model: {name}, prompt: Hi.}}", 10), name)
        assert (await client.wait(await client.start(flow, user=user))).status == "completed"
    assert most["seats"] <= 2 and most["free"] <= 3 and len(model.requests) == 30
    assert len({request.headers["Authorization"] for request in model.requests}) == 2
    # Load can delay any one call, but ten that are paced cannot all come close together.
    paced = [request.time for request in model.requests if request["model"] == "paced"]
    assert sum(later - earlier for earlier, later in pairwise(paced)) > 1


async def test_a_write_that_waits_long_for_a_seat_is_made_once_and_asks_nobody(project, model, monkeypatch):
    monkeypatch.setattr("perdure.activities.throttle.SEAT_PATIENCE", 0.05)
    project.settings("[limits.tools]\n'tests.kit.*' = {concurrent = 1}")
    flow = project.flow(each("{type: tool, tool: kit.send, args: {value: '{{ item }}', gate: go}}", 3))
    async with project.working() as client:
        run = await client.start(flow)

        async def turned_away():
            found = await client.connection.temporal.get_workflow_handle(run.id).describe()
            return any(activity.attempt > 2 for activity in found.raw_description.pending_activities)

        await until(turned_away)
        assert len(await until(project.ledger)) == 1
        project.open_gate("go")
        assert (await client.wait(run)).status == "completed"
    assert sorted(entry["value"] for entry in project.ledger()) == [0, 1, 2]
