import json
import re
import subprocess
import sys
from pathlib import Path

import openai
import pytest

from perdure.config import load_config
from perdure.providers.endpoints import chain
from perdure.testing import Fail, Say, ScriptedModel

HELLO = {"model": "m", "messages": [{"role": "user", "content": "hello there"}]}


def client(url):
    return openai.OpenAI(base_url=url, api_key="key", max_retries=0)


def tools(*names):
    return [{"type": "function", "function": {"name": name}} for name in names]


def test_the_queue_comes_first_then_respond_which_echoes_by_default():
    with ScriptedModel() as model, client(model.url) as api:
        model.script("first", {"n": 1})
        said = [api.chat.completions.create(**HELLO).choices[0].message.content for _ in range(3)]
        model.respond = lambda body: body["model"]
        said.append(api.chat.completions.create(**HELLO).choices[0].message.content)
    assert said == ["first", '{"n": 1}', "hello there", "m"]
    assert model.requests == [HELLO] * 4
    assert model.requests[0].headers["authorization"] == "Bearer key"
    assert model.requests[0].time < model.requests[3].time


def test_the_official_client_reassembles_a_stream():
    say = Say("Two words\n", calls=[("refund", {"amount": 5})], usage=(7, 3))
    offered = tools("billing__check_refund", "billing__refund")
    with (
        ScriptedModel(say) as model,
        client(model.url) as api,
        api.chat.completions.stream(**HELLO, tools=offered) as stream,
    ):
        reply = stream.get_final_completion()
    (choice,) = reply.choices
    function = choice.message.tool_calls[0].function
    assert (choice.message.content, choice.finish_reason, reply.usage.total_tokens) == ("Two words\n", "tool_calls", 10)
    assert (function.name, json.loads(function.arguments)) == ("billing__refund", {"amount": 5})


def test_a_failure_has_its_status_code_and_headers():
    fail = Fail(429, "Slow down", "rate_limit_exceeded", {"Retry-After": "2"})
    with ScriptedModel(fail) as model, client(model.url) as api, pytest.raises(openai.RateLimitError) as raised:
        api.chat.completions.create(**HELLO)
    assert (raised.value.code, raised.value.response.headers["retry-after"]) == ("rate_limit_exceeded", "2")


def test_a_mistake_in_the_script_fails_the_test():
    with (
        pytest.raises(ValueError, match="give its full name"),
        ScriptedModel(Say(calls=[("read", {})])) as model,
        client(model.url) as api,
        pytest.raises(openai.BadRequestError),
    ):
        api.chat.completions.create(**HELLO, tools=tools("a__read", "b__read"))


def test_leaving_the_block_ends_replies_in_flight():
    with ScriptedModel(Say("a b", chunk_delay=600)) as model:
        api = client(model.url)
        stream = api.chat.completions.create(**HELLO, stream=True)
    with api, pytest.raises(Exception, match=r"(?i)connection"):
        list(stream)
    assert model.disconnects == []


def test_it_serves_from_the_command_line():
    command = [sys.executable, "-m", "perdure.testing.model_server", "0", "--delay", "0.01"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            with client(process.stdout.readline().strip()) as api:
                assert api.chat.completions.create(**HELLO).choices[0].message.content == "hello there"
        finally:
            process.terminate()


def test_the_examples_in_the_manual_work(tmp_path):
    blocks = dict(re.findall(r"(?s)```(\w+)\n(.*?)```", (Path(__file__).parents[2] / "docs/models.md").read_text()))
    exec(blocks["python"], {})
    (tmp_path / "perdure.toml").write_text(blocks["toml"])
    assert chain(load_config(tmp_path), None) == ["default", "azure", "cheap"]
