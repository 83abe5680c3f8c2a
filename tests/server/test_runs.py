"""What the command line does, over HTTP."""

import asyncio
import json
from urllib.parse import quote

from perdure.server.feed import Position
from perdure.starter.watching import Update
from perdure.testing import Say
from tests.kit.project import until
from tests.server.kit import events_of

WRITING = """
inputs: {topic: string}
nodes:
  draft: {type: llm, prompt: "Write of {{ inputs.topic }}."}
  check: {type: tool, tool: kit.broken, args: {value: "{{ draft }}", until: mended}}
outputs: {text: "{{ check }}"}
"""


async def test_a_run_is_started_once_inspected_retried_forked_replayed_saved_and_pruned(api, project, model):
    project.flow(WRITING)
    body, key = {"flow": "main", "inputs": {"topic": "tea"}}, {"Idempotency-Key": "a/b %2F?"}
    twice = await asyncio.gather(*(api.ask("POST", "/runs?wait=60", body, headers=key) for _ in range(2)))
    assert {(run["id"], run["status"]) for run in twice} == {("a/b %2F?", "failed")}
    assert (await api.refusal(409, "POST", "/runs", body | {"inputs": {"topic": "x"}}, headers=key))[
        "code"
    ] == "id_taken"
    assert "topic" in (await api.refusal(422, "POST", "/runs", {"flow": "main"}))["message"]

    path = f"/runs/{quote(twice[0]['id'], safe='')}"
    assert (await api.read(f"{path}/steps/check"))["error"]["message"].endswith("broken on Write of tea.")
    project.open_gate("mended")
    assert (await api.ask("POST", f"{path}/retry?wait=60"))["outputs"] == {"text": "Write of tea."}
    (call,) = (await api.read(f"{path}/steps/draft/input"))["calls"]
    assert [call["request"]["messages"]] == [request["messages"] for request in model.requests]

    fork = await api.ask("POST", f"{path}/fork?wait=60", {"set": {"draft": "Coffee."}, "id": "coffee"})
    assert fork["outputs"] == {"text": "Coffee."}
    assert (await api.read(f"{path}/diff/{fork['id']}"))["verdict"] == "different"
    first = await api.read("/runs", limit=1)
    second = await api.read("/runs", limit=1, before=first["next"])
    assert [first["items"][0]["id"], second["items"][0]["id"], second["next"]] == [fork["id"], twice[0]["id"], None]

    assert (await api.read(f"/runs/{fork['id']}/replay"))["ok"]
    assert "Coffee." in json.dumps(await api.read(f"/runs/{fork['id']}/export"))
    assert await api.ask("POST", f"{path}/case", {"name": "../tea"}) == {"file": "workflows/main.cases/-tea.yaml"}
    await api.refusal(409, "POST", f"{path}/case", {"name": "../tea"})
    assert (await api.ask("POST", "/flows/main/test", {}))["pass_rate"] == 1
    project.flow(WRITING.replace('"{{ check }}"', '"{{ check }}!"'))
    assert (await api.ask("POST", "/flows/main/test", {}))["pass_rate"] == 0
    assert [one["kind"] for one in (await api.read(f"{path}/replay/main"))["differences"]] == ["outputs"]

    assert len((await api.ask("POST", "/prune", {"older_than": "0s"}))["runs"]) == 2
    await api.refusal(404, "GET", path)


async def test_a_stream_resumes_in_the_middle_of_an_answer(api, project, model):
    project.flow("nodes: {draft: {type: llm, prompt: Count.}}")
    words = " ".join(map(str, range(40)))
    model.script(Say(words, chunk_delay=0.02))
    run = await api.ask("POST", "/runs", {"flow": "main"})
    seen, headers = [], {}
    while not seen or seen[-1].get("event") != "end":
        async with api.stream("GET", f"/runs/{run['id']}/stream", headers=headers) as response:
            seen.append(await anext(events_of(response)))
        headers = {"Last-Event-ID": seen[-1].get("id", "")}
    told = [event["data"] for event in seen[:-1]]
    assert "".join(one["text"] for one in told if one["kind"] == "text") == words
    logged = (await api.read(f"/runs/{run['id']}/events"))["items"]
    assert [one["seq"] for one in told if "seq" in one] == [one["seq"] for one in logged]
    assert seen[-1]["data"]["status"] == "completed"


def test_a_retry_during_a_reconnect_replaces_the_text():
    def sent(position, *pieces):
        updates = [Update(kind="text", step="a", call="a:1", text=text, offset=offset) for offset, text in pieces]
        return [(piece.offset, piece.text) for update in updates for piece in position.advance(update)]

    sent(before := Position("3"), (0, "One "), (4, "two"))
    assert sent(Position(str(before)), (0, "One"), (3, " two three")) == [(7, " three")]
    assert sent(Position(str(before)), (0, "Uno"), (3, " dos tres")) == [(0, "Uno dos tres")]
    list(before.advance(Update(kind="call", seq=4, step="a", call="a:1")))
    assert sent(before, (7, " three")) == [(7, " three")]


async def test_versions_are_deployed_promoted_and_rolled_back_and_a_run_is_moved(server, project):
    api = await server.caller("start", "edit", name="ada")

    async def deploy(value, **body):
        project.flow(f"nodes: {{pause: {{type: wait, event: go}}}}\noutputs: {{value: {value}}}")
        return (await api.ask("POST", "/flows/main/deploy", body))["version"]

    first = await deploy(1)
    waiting = await api.ask("POST", "/runs?wait=60", {"flow": "main"})
    second = await deploy(2, canary=10)
    await api.refusal(403, "POST", "/flows/main/deploy", {"accept": True})
    assert (await api.read("/releases/main"))["canary"]["version"] == second
    assert [one["after"] for one in await api.read(f"/versions/{first}/diff/{second}")] == [2]
    assert (await api.ask("POST", "/releases/main/widen", {"percent": 50}))["percent"] == 50
    assert (await api.ask("POST", "/releases/main/promote"))["by"] == "ada"
    assert (await api.ask("POST", f"/runs/{waiting['id']}/move", {}))["version"] == second
    await api.ask("POST", f"/runs/{waiting['id']}/events", {"name": "go"})
    assert (await api.read(f"/runs/{waiting['id']}", wait=60))["outputs"] == {"value": 2}

    await api.ask("POST", "/releases/main/rollback", {})
    assert (await api.ask("POST", "/runs", {"flow": "main"}))["version"] == first
    assert (await api.ask("POST", "/runs", {"flow": "main", "draft": True}))["version"] == second
    (release,) = await api.read("/releases")
    assert (await api.read(f"/releases/main/reports/{release['changes'][-1]['id']}"))["version"] == first


async def test_schedules_and_knowledge_are_kept(api, project):
    project.flow("nodes: {one: {type: value, value: 1}}")
    await api.refusal(404, "PUT", "/schedules/daily", {"flow": "workflows/main.yaml", "every": "1d"})
    assert (await api.ask("PUT", "/schedules/daily", {"flow": "main", "every": "1d"}))["next"]
    assert (await api.ask("POST", "/schedules/daily/pause"))["paused"]
    await api.ask("POST", "/schedules/daily/trigger")

    async def completed():
        return (await api.read("/runs", flow="main", status="completed"))["items"]

    await until(completed)
    await api.ask("DELETE", "/schedules/daily")
    await api.refusal(404, "GET", "/schedules/daily")

    texts = {"returns.md": "Kettles can be returned within thirty days.", "hours.md": "The shop opens at nine."}
    added = await api.ask("POST", "/knowledge/shop", {"texts": texts})
    assert (await api.read(f"/runs/{added['run']}", wait=120))["status"] == "completed"
    assert (await api.ask("POST", "/knowledge/shop/search", {"query": "return a kettle"}))[0]["source"] == "returns.md"
    assert await api.ask("DELETE", "/knowledge/shop/documents?source=hours.md") == ["hours.md"]
    assert [document["source"] for document in await api.read("/knowledge/shop")] == ["returns.md"]
