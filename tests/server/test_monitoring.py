"""Figures, metrics, alerts and logs."""

import asyncio
import json
import random
import re
from contextlib import asynccontextmanager

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

from perdure.errors import InvalidError
from perdure.monitoring import alerts, dashboard
from perdure.monitoring.counting import count_runs
from perdure.monitoring.counts import Counts
from perdure.telemetry.samples import node_of
from perdure.testing import Say
from tests.kit.project import REPO, until
from tests.server.kit import example, served

SORTING = """
inputs: {text: string}
nodes:
  sort: {type: classify, text: "{{ inputs.text }}", labels: {order: null}, min_confidence: 0.5}
  person: {type: ask, title: What is it, after: sort.otherwise}
  each:
    type: map
    after: sort.order
    over: [1, 2]
    nodes: {look: {type: tool, tool: kit.echo, args: {value: "{{ item }}"}}}
  last: {type: tool, tool: kit.broken, args: {until: mended}, after: each, if: "inputs.text == 'bad'"}
"""
SHAKY = "inputs: {bad: boolean}\nnodes: {work: {type: tool, tool: kit.broken, if: inputs.bad}}"


@asynccontextmanager
async def receiver():
    """Gives its address, and the path and body of each request that it has had."""
    received = []

    async def take(request):
        received.append((request.path, await request.read()))
        return web.Response()

    app = web.Application()
    app.router.add_post("/{path:.*}", take)
    async with TestServer(app, host="127.0.0.1") as server:
        yield f"http://127.0.0.1:{server.port}", received


def test_p95_is_within_its_stated_error_however_days_are_added_up():
    chance, total, times = random.Random(1), Counts(), []
    for _ in range(30):
        day = Counts()
        for _ in range(100):
            times.append(chance.lognormvariate(0, 2))
            day.end("completed", times[-1])
        total.add(day.kept())
    assert total.figure().p95_seconds == pytest.approx(sorted(times)[2849], rel=0.045)


def test_steps_of_one_node_share_its_name():
    steps = ("each.3.inner.12.look", "plan:2.0.write", "step2", "sub.x1")
    assert [*map(node_of, steps)] == ["each.inner.look", "plan.write", "step2", "sub.x1"]


async def test_figures_and_metrics_count_each_run_step_and_token_once(project, model, monkeypatch):
    project.settings(f'[models.default]\nmodel = "m"\nbase_url = "{model.url}"\ninput_price = 1000\noutput_price = 0')
    project.flow(SORTING)
    answers = {"good": ("order", 0.95), "bad": ("order", 0.6), "unsure": ("order", 0.29), "odd": ("otherwise", 1)}

    def respond(body):
        label, confidence = answers[body["messages"][-1]["content"]]
        return Say(json.dumps({"label": label, "confidence": confidence}), usage=(10, 2))

    model.respond = respond
    async with receiver() as (url, received):
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_METRICS_ENDPOINT", url)
        monkeypatch.setattr("perdure.monitoring.watch.ROUND_SECONDS", 0.05)
        async with project.working() as client, served(client) as server:
            api = await server.caller("start")

            async def figures_once(count, failed):
                async def counted():
                    found = await api.read("/figures", flow="main")
                    sorts = [node["count"] for node in found["nodes"] if node["node"] == "sort"]
                    return (found["total"]["count"], found["total"]["failed"], sorts) == (count, failed, [4]) and found

                return await until(counted)

            good, bad, unsure, _ = await asyncio.gather(*(client.run("main", {"text": text}) for text in answers))
            found = await figures_once(2, 1)
            assert (found["total"]["success"], found["total"]["tool_success"], found["waiting"]) == (0.5, 0.8, 2)

            project.open_gate("mended")
            await client.wait(await client.retry(bad))
            await client.answer(unsure, "An order")
            for rating, user in (("up", "a"), ("down", "a"), ("up", "b")):
                await api.ask("POST", f"/runs/{good.id}/feedback", {"rating": rating, "user": user, "comment": "\0<b>"})
            found = await figures_once(3, 0)
            assert [one["comment"] for one in (await api.read("/feedback", rating="down"))["items"]] == ["\0<b>"]
            assert (await api.read("/figures"))["flows"] == found["flows"]
            assert (await api.read("/figures", version="other"))["total"]["count"] == 0

    total, nodes = found["total"], {node["node"]: node for node in found["nodes"]}
    assert (total["input_tokens"], total["cost"], total["tool_calls"], total["up"], total["down"]) == (
        40,
        0.04,
        6,
        1,
        1,
    )
    assert (len(found["days"]), sum(day["count"] for day in found["days"])) == (30, 3)
    assert [version["version"] for version in found["versions"]] == [good.version]
    assert (nodes["each.look"]["count"], nodes["last"]["success"], nodes["sort"]["type"]) == (4, 0.5, "classify")
    sure = nodes["sort"]["confidence"]
    assert (sure["hand_off"], [at for at, count in enumerate(sure["spread"]) if count]) == (0.5, [5, 12, 19])
    would = {one["threshold"]: one["hand_off"] for one in sure["thresholds"]}
    assert [would[least] for least in (0, 0.25, 0.3, 0.6, 0.65, 0.95, 1)] == [0.25, 0.25, 0.5, 0.5, 0.75, 0.75, 1]

    exported = {}
    for _, body in received:
        for metric in ExportMetricsServiceRequest.FromString(body).resource_metrics[0].scope_metrics[0].metrics:
            sums = [point.as_int or point.as_double for point in metric.sum.data_points]
            exported[metric.name] = sum(sums) + sum(point.count for point in metric.histogram.data_points)
    assert exported.keys() == set(re.findall(r"^\| `(perdure\.\S+)`", (REPO / "docs/monitoring.md").read_text(), re.M))
    names = ("run.duration", "tokens", "cost", "tool.calls", "classify.confidence", "feedback")
    assert [exported[f"perdure.{name}"] for name in names] == [4, 48, 0.04, 6, 4, 3]


async def test_each_tier_calls_once_for_an_incident_and_the_top_one_switches_new_runs(project, model, monkeypatch):
    monkeypatch.setattr("perdure.monitoring.watch.ROUND_SECONDS", 3600)
    project.flow(SHAKY, "refund")
    project.flow("nodes: {one: {type: value, value: 1}}", "refund-by-hand")
    async with receiver() as (url, received):
        rule = example("monitoring.md", "toml").replace("https://chat.example.com", url).replace("= 20", "= 12")
        project.settings(rule.replace("activities.oncall.page", "tests.kit.tools.send").replace("summary", "value"))
        async with project.working() as client, served(client) as server:
            connection, api = client.connection, await server.caller("edit", name="ada")

            async def after(*outcomes):
                """Runs the flow, lets three workers count and judge at once, and gives the tiers of the incidents."""
                await asyncio.gather(*(client.run("refund", {"bad": bad}) for bad in outcomes))
                await asyncio.gather(*(count_runs(connection) for _ in range(3)))
                await asyncio.gather(*(alerts.judge_rules(connection) for _ in range(3)))
                incidents = await api.read("/incidents")
                await asyncio.gather(*(client.wait(run) for one in incidents for run in one["notices"]))
                return [(one["tier"], one["closed_at"] is None) for one in incidents], len(received), len(pages())

            def pages():
                return [entry["value"] for entry in project.ledger("send")]

            async def let_pass(minutes):
                for table, column in (
                    ("tallies", "ended_at"),
                    ("incidents", "last_bad_at"),
                    ("incidents", "closed_at"),
                ):
                    statement = f"UPDATE perdure.{table} SET {column} = {column} - $2 * interval '1m' WHERE queue = $1"
                    await connection.database.fetch(statement, client.task_queue, minutes)

            assert await after(True) == ([], 0, 0)
            assert await after(*[False] * 11) == await after(False) == ([(1, True)], 1, 0)
            assert await after(True) == ([(2, True)], 1, 1)
            assert (json.loads(received[0][1])["failed"], pages()) == (
                1,
                ["2 of the last 14 runs of refund failed (14%)."],
            )
            await let_pass(11)
            assert await after() == ([(2, False)], 1, 1)

            assert await after(*[True] * 12) == ([(3, True), (2, False)], 2, 2)
            assert (await client.run("refund", {"bad": True})).flow == "refund-by-hand"
            await let_pass(1)
            assert (await api.ask("POST", "/alerts/refunds/resolve"))["closed_by"] == "ada"
            assert await after(False) == ([(3, False), (2, False)], 2, 2)
            assert await after(*[True] * 11) == ([(3, True), (3, False), (2, False)], 3, 3)
            await let_pass(60)
            assert (await after())[0][0] == (3, True)
            assert (await dashboard.read(connection, flow="refund")).total.count == 38


@pytest.mark.parametrize(
    ("tiers", "words"),
    [
        ("{errors = 0.2}, {errors = 0.1}", "must be above"),
        ('{errors = 0.1, fallback = "b"}, {errors = 0.2}', "only the top tier"),
        ("{errors = 5}", "less than or equal to 1"),
        ('{errors = 0.1, tool = "tests.kit.tools.sned"}', "alerts.a: .*sned"),
        ('{errors = 0.1, url = "https://example.com", body = {text = "{{ inputs.txet }}"}}', "txet"),
        ('{errors = 0.1, fallback = "gone"}', "alerts.a: .*gone"),
    ],
)
async def test_a_wrong_rule_is_refused_before_any_incident(project, tiers, words):
    project.flow(SHAKY)
    project.settings(f'[alerts.a]\nflow = "main"\ntiers = [{tiers}]')
    with pytest.raises(InvalidError, match=words):
        async with project.client() as client:
            await alerts.check_rules(client.connection)
