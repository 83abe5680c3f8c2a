"""Who gets in, and what they may do."""

import asyncio
import re
from datetime import timedelta

from perdure.server.app import openapi_document
from tests.kit.project import REPO, until
from tests.server.kit import events_of, served

OPEN = {"/api/health", "/api/health/ready", "/api/sign-in", "/api/webhooks/{name}"}
OPERATIONS = [(method.upper(), path) for path, item in openapi_document()["paths"].items() for method in item]
REVIEWED = """
inputs: {amount: number}
nodes:
  review: {type: approval, title: Pay, data: {amount: "{{ inputs.amount }}"}, approvers: [boss, shop]}
  pay: {type: tool, tool: kit.pay, args: {amount: "{{ review.data.amount }}"}, after: review.approved}
"""


def filled(path):
    return re.sub(r"\{\w+\}", "1", path.removeprefix("/api"))


async def test_every_route_is_closed_and_a_viewer_can_change_nothing(client):
    reads = ("/preview", "/search", "/sign-out")
    async with served(client) as server:
        stranger, viewer = server.connect(), await server.caller("view")
        for method, path in [*OPERATIONS, ("POST", "/api/mcp"), ("GET", "/api/openapi.json")]:
            if path not in OPEN:
                assert (await stranger.request(method, filled(path))).status_code == 401, path
        for method, path in OPERATIONS:
            if method != "GET" and path not in OPEN and not path.endswith((*reads, "/decisions")):
                assert (await viewer.refusal(403, method, filled(path), {}))["code"] == "forbidden", path
        assert await stranger.read("/health/ready") == {"postgres": True, "temporal": True, "workers": 0}


def test_the_manual_names_only_routes_that_exist():
    named = re.findall(r"`(GET|POST|PUT) (?:/api)?(/[^`?]*)", (REPO / "docs/http.md").read_text())
    assert {(method, f"/api{path}") for method, path in named} - set(OPERATIONS) == {("POST", "/api/webhooks/orders")}


async def test_foreign_hosts_other_sites_and_excess_are_refused(project):
    project.settings("[server]\nper_minute = 25\nmax_body_bytes = 5000\nstreams = 1")
    project.flow("nodes: {one: {type: value, value: 1}}")
    outside = project.write("elsewhere.yaml", "name: elsewhere\nnodes: {one: {type: value, value: 1}}")
    async with project.client() as client, served(client) as server:
        api = await server.caller("admin", name="admin")

        async def code(status, path="/runs", body=None, **options):
            return (await api.refusal(status, "POST", path, body, **options))["code"]

        main = {"flow": "main"}
        assert await code(400, body=main, headers={"Host": "rebound.example"}) == "wrong_host"
        for headers in ({"Origin": "http://127.0.0.1:1"}, {"Origin": "null"}, {"Sec-Fetch-Site": "same-site"}):
            assert await code(403, body=main, headers=headers) == "cross_site"

        async def endless():
            for _ in range(100):
                yield b" " * 1000

        assert await code(413, content=endless()) == await code(413, content=b" " * 5001) == "too_large"
        for content in (b"[" * 2000 + b"]" * 2000, b'{"flow": "\\ud800"}', b'{"flow": NaN}', b"flow=main"):
            assert await code(400, content=content, headers={"Content-Type": "application/json"}) == "bad_request"
        assert await code(400, content=b'{"flow": "main"}') == "bad_request"
        for name in ("../elsewhere", str(outside), "elsewhere.yaml"):
            assert await code(404, body={"flow": name}) == "unknown_flow"
        assert await client.runs() == []

        run = await api.ask("POST", "/runs", main, headers={"Origin": server.url})
        async with api.stream("GET", f"/runs/{run['id']}/stream") as first:
            await until(lambda: _is_refused(api, f"/runs/{run['id']}/stream"))
            assert "default-src 'none'" in first.headers["content-security-policy"]
        answers = await asyncio.gather(*(api.get("/tokens") for _ in range(40)))
        assert any(answer.status_code == 429 and answer.headers["retry-after"] for answer in answers)
        assert await (await server.caller("view")).read("/runs")


async def _is_refused(api, path):
    async with api.stream("GET", path) as response:
        return response.status_code == 429


async def test_the_token_says_who_approved(server, project, monkeypatch):
    project.flow(REVIEWED)
    shop, boss = await server.caller("start", "approve", name="shop"), await server.caller("approve", name="boss")
    run = await shop.ask("POST", "/runs?wait=60", {"flow": "main", "inputs": {"amount": 40}})
    path, edit = f"/runs/{run['id']}", {"request": run["waiting"][0]["id"], "data": {"amount": 35}}
    approval = {"decision": "approved", **edit}

    await (await server.caller("start", "edit")).refusal(403, "POST", f"{path}/decisions", approval)
    other = await server.caller("approve")
    await other.refusal(422, "POST", f"{path}/decisions", approval | {"by": "boss"})
    assert (await other.ask("POST", f"{path}/decisions", approval))["status"] == "refused"
    assert (await boss.ask("POST", f"{path}/preview", edit))[0]["args"] == {"amount": 35}
    assert [request["run"] for request in (await boss.read("/inbox"))["items"]] == [run["id"]]
    assert project.ledger() == []

    assert (await boss.ask("POST", f"{path}/decisions", approval))["status"] == "counted"
    assert (await boss.read(path, wait=60))["status"] == "completed"
    assert [entry["value"] for entry in project.ledger()] == [35]
    trail = await boss.read("/audit", run=run["id"])
    assert [entry["by"] for entry in trail if entry["action"] == "decision" and not entry["refused"]] == ["boss"]
    assert '"boss"' in (await boss.get("/audit.csv")).text
    monkeypatch.setattr("perdure.server.routes.records.MOST_RUNS", 0)
    await boss.refusal(413, "GET", "/audit")
    assert await boss.read("/audit", until="2000-01-01T00:00:00Z") == []


async def test_tokens_are_hashed_expire_and_take_their_cookies_and_streams_with_them(server, api, project, monkeypatch):
    monkeypatch.setattr("perdure.server.streams.RECHECK_SECONDS", 0.05)
    project.flow("nodes: {pause: {type: wait, event: go}}")
    made = await api.ask("POST", "/tokens", {"name": "ada", "roles": ["start"]})
    stored = await server.client.connection.database.fetch("SELECT credentials::text FROM perdure.credentials")
    assert made["secret"][-20:] not in str(stored) + str(await api.read("/tokens"))

    key = (await api.ask("POST", "/tokens/ada/link"))["url"].partition("#key=")[2]
    await server.connect(key).refusal(401, "GET", "/me")
    browser = server.connect()
    cookie = (await browser.post("/sign-in", json={"key": key})).headers["set-cookie"].lower()
    assert "httponly" in cookie and "samesite=strict" in cookie
    run = await browser.ask("POST", "/runs?wait=60", {"flow": "main"})
    async with browser.stream("GET", f"/runs/{run['id']}/stream") as response:
        await api.ask("DELETE", "/tokens/ada")
        await until(lambda: _is_signed_out(browser))
        assert [event async for event in events_of(response)][-1]["data"]["error"]["code"] == "not_signed_in"
    await server.connect(made["secret"]).refusal(401, "GET", "/me")

    brief = await server.tokens.create("brief", ["view"], life=timedelta(microseconds=1))
    await server.connect(brief.secret).refusal(401, "GET", "/me")


async def _is_signed_out(api):
    return (await api.get("/me")).status_code == 401
