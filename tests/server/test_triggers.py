"""Webhooks, MCP and OpenAI's protocol, each through its official client."""

import asyncio
import hmac
import json
import subprocess
from datetime import UTC, datetime, timedelta

import mcp
import openai
import pytest
from mcp.client.streamable_http import streamable_http_client
from standardwebhooks import Webhook

from perdure.server.routes.completions import Appending
from perdure.starter.messages import ChatUpdate
from perdure.testing import Fail, Say
from perdure.testing.model_replies import echo
from tests.server.kit import events_of, example, served

SECRET = "whsec_" + "c2l4dGVlbiBieXRlcyBvciBtb3Jl"
MORE_WEBHOOKS = """
[webhooks.pushes]
flow = "refund"
secret_env = "ORDERS_WEBHOOK_SECRET"
scheme = "github"
[webhooks.unset]
flow = "refund"
secret_env = "NOT_SET"
"""
SUPPORT = """
inputs: {message: string}
nodes:
  which: {type: ask, title: "Which order?", if: "inputs.message == 'Refund'"}
  reply: {type: llm, prompt: "{{ inputs.message }} {{ which | default('') }}", history: true}
outputs: {reply: "{{ reply }}"}
"""


async def test_a_signed_delivery_starts_one_run_and_no_other_starts_any(project, monkeypatch):
    monkeypatch.setenv("ORDERS_WEBHOOK_SECRET", SECRET)
    project.settings(example("http.md", "toml") + MORE_WEBHOOKS)
    project.flow("inputs: {message: string, order: string}\nnodes: {one: {type: value, value: 1}}", "refund")
    body = json.dumps({"note": "{{ 6 * 7 }}", "order": {"id": "A-17"}})

    def signed(content=body, delivery="d-1", age=0, secret=SECRET):
        at = datetime.now(UTC) - timedelta(seconds=age)
        signature = Webhook(secret).sign(delivery, at, content)
        return {"webhook-id": delivery, "webhook-timestamp": str(int(at.timestamp())), "webhook-signature": signature}

    async with project.client() as client, served(client) as server:
        sender = server.connect()

        async def post(headers, status, content=body, name="orders"):
            return await sender.ask("POST", f"/webhooks/{name}", content=content, headers=headers, status=status)

        for headers in ({}, signed("{}"), signed(age=600), signed(secret="b3RoZXI="), signed() | {"webhook-id": "d-2"}):
            await post(headers, 401)
        await post(signed(), 503, name="unset")
        await post(signed("{}"), 422, "{}")
        await post({"X-Hub-Signature-256": "sha256=00"}, 401, name="pushes")
        assert await client.runs() == []

        first, again = await asyncio.gather(post(signed(), 202), post(signed(age=5), 202))
        assert first == again != await post(signed(delivery="d-2"), 202)
        run = await (await server.caller("view")).read(f"/runs/{first['id']}")
        assert (run["inputs"], run["started_by"]) == ({"message": "{{ 6 * 7 }}", "order": "A-17"}, ["webhook:orders"])

        push = '{"message": "m", "order": "o"}'
        hub = {"X-Hub-Signature-256": "sha256=" + hmac.new(SECRET.encode(), push.encode(), "sha256").hexdigest()}
        assert await post(hub, 202, push, "pushes") == await post(hub | {"X-GitHub-Delivery": "2"}, 202, push, "pushes")
        assert len(await client.runs()) == 3


async def test_deployed_flows_are_mcp_tools(server, project):
    client = server.client
    project.flow("nodes: {one: {type: value, value: 1}}", "undeployed")
    flow = """
        description: Doubles a number.
        inputs: {n: integer}
        nodes: {review: {type: approval, title: Large, if: "inputs.n > 10"}}
        outputs: {twice: "{{ inputs.n * 2 }}"}
    """
    await client.releases.deploy(project.flow(flow, "double"))

    async def connect(role, **options):
        return mcp.Client(
            streamable_http_client(f"{server.url}/api/mcp", http_client=await server.caller(role)), **options
        )

    async with await connect("start") as agent:
        tool, follow = (await agent.list_tools()).tools
        assert (tool.name, tool.description, tool.input_schema["required"]) == ("double", "Doubles a number.", ["n"])
        once, again = [await agent.call_tool("double", {"n": 4}, meta={"perdure/id": "mcp-once"}) for _ in range(2)]
        assert once.structured_content == again.structured_content
        assert once.structured_content["outputs"] == {"twice": 8}
        for name, arguments in (("double", {"n": "four"}), ("undeployed", {}), (follow.name, {"id": "none"})):
            assert (await agent.call_tool(name, arguments)).is_error
        large = (await agent.call_tool("double", {"n": 40})).structured_content
        assert (large["status"], large["waiting"]) == ("waiting", ["Large"])
        await client.approve(large["id"], by="boss")
        assert (await agent.call_tool(follow.name, {"id": large["id"]})).structured_content["outputs"] == {"twice": 80}
    async with await connect("view", mode="legacy") as reader:
        assert "needs the role 'start'" in (await reader.call_tool("double", {"n": 1})).content[0].text
    assert len(await client.runs()) == 2


async def test_chat_flows_answer_the_openai_client(server, api, project, model):
    project.flow(SUPPORT, "support")
    project.flow("nodes: {one: {type: value, value: 1}}")
    settings = {"PERDURE_URL": server.url, "PERDURE_TOKEN": api.token}
    script = project.spawn("-c", example("http.md", "python"), env=settings, stdout=subprocess.PIPE, text=True)
    assert (await asyncio.to_thread(script.communicate))[0] == "Hello\n"

    def said(*texts):
        return [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(texts)]

    async with openai.AsyncOpenAI(base_url=f"{server.url}/api/v1", api_key=api.token) as client:
        assert [found.id async for found in client.models.list()] == ["support"]

        async def complete(*texts, **options):
            return await client.chat.completions.create(model="support", messages=said(*texts), **options)

        model.script(Say("Your name is Ada.", chunk_delay=0.06, usage=(7, 5)))
        stream = await complete("I am Ada.", "Hello.", "Who?", stream=True, stream_options={"include_usage": True})
        *chunks, last = [chunk async for chunk in stream]
        assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == "Your name is Ada."
        assert (chunks[-1].choices[0].finish_reason, last.usage.total_tokens) == ("stop", 12)
        assert "I am Ada." in json.dumps(model.requests[-1]["messages"])

        question = await complete("Refund")
        assert question.choices[0].message.content == "Which order?"
        assert (await complete("Refund", "Which order?", "A-17", user="another")).choices[0].message.content == "A-17"
        model.respond = lambda body: {"message_is": "answer"} if "response_format" in body else echo(body)
        key = {"Idempotency-Key": "answer"}
        first, answer = [await complete("Refund", "Which order?", "A-17", extra_headers=key) for _ in range(2)]
        assert first.id == answer.id
        assert (answer.choices[0].message.content, answer.perdure["run"]) == ("Refund A-17", question.perdure["run"])

        model.script(Fail(400), Fail(400))
        before = len(model.requests)
        with pytest.raises(openai.APIStatusError, match=r"502.*failed with 400"):
            await complete("Hello")
        with pytest.raises(openai.APIError, match="failed"):
            [chunk async for chunk in await complete("Hello", stream=True)]
        assert len(model.requests) == before + 2
        with pytest.raises(openai.NotFoundError):
            await client.chat.completions.create(model="gpt", messages=said("Hello"))


async def test_conversations_of_one_token_stay_apart(server, api, project):
    text = """
        inputs: {message: string, account: string}
        nodes:
          before: {type: memory, get: limit}
          limit: {type: ask, after: before, title: "New limit?", output: integer}
          kept: {type: memory, set: {limit: "{{ limit }}"}}
        outputs: {reply: "{{ inputs.account }}: {{ before }} to {{ kept.limit }}"}
    """
    project.flow(text, "bank")
    async with openai.AsyncOpenAI(base_url=f"{server.url}/api/v1", api_key=api.token) as client:
        assert (await client.models.retrieve("bank")).id == "bank"

        async def say(account, *texts, **options):
            said = [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(texts)]
            options |= {"model": "bank", "messages": said, "extra_body": {"inputs": {"account": account}}}
            return (await client.chat.completions.create(**options)).choices[0].message.content

        question, _ = await say("A", "Hi"), await say("B", "Hi")
        assert await say("A", "Hi", question, "1") == "A: null to 1"
        assert await say("B", "Hi", question, "2") == "B: null to 2"
        for who, before in ("u-1", "null"), ("u-2", "null"), ("u-1", "3"):
            await say("C", "Hi", safety_identifier=who)
            assert await say("C", "Hi", question, "3", safety_identifier=who) == f"C: {before} to 3"


@pytest.mark.parametrize(
    ("updates", "text"),
    [
        (
            [("say", "Wait.", 0), ("text", " One ", 0), ("text", "two\n", 5), ("reply", "One two", 0)],
            "Wait.\n\nOne two",
        ),
        ([("text", "One tw", 0), ("text", "One", 0), ("text", " two", 3), ("reply", "One two.", 0)], "One two."),
        ([("text", "One", 0), ("text", "Uno dos", 0), ("reply", "Uno dos", 0)], "One\n\nUno dos"),
    ],
)
def test_streamed_text_only_grows(updates, text):
    written = Appending()
    pieces = [written.take(ChatUpdate(kind=kind, text=said, offset=offset)) for kind, said, offset in updates]
    assert "".join(piece for taken in pieces for piece in taken) == text


async def test_sessions_and_memory_are_kept_by_user_until_erased(api, project):
    project.flow(SUPPORT, "support")
    sent = await api.ask("POST", "/chat", {"flow": "support", "message": "Hello", "session": "s", "user": "ada"})
    async with api.stream("GET", f"/sessions/s/messages/{sent['number']}/stream?user=ada") as response:
        assert [event async for event in events_of(response)][-1]["data"]["reply"].strip() == "Hello"
    await api.refusal(404, "GET", "/sessions/s/messages")
    assert [session["user"] for session in await api.read("/sessions", everyone=True)] == ["ada"]
    await api.ask("PUT", "/memory/size?user=ada", {"value": "large"})
    assert (await api.read("/memory/size", user="ada"), await api.read("/memory")) == ({"value": "large"}, [])
    assert (await api.ask("POST", "/erase", {"user": "ada"}))["sessions"] == 1
    assert await api.read("/memory", user="ada") == await api.read("/sessions", everyone=True) == []
