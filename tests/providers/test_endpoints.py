import subprocess
import sys

import pytest

from perdure.config import Config
from perdure.providers.endpoints import has_default_model, resolve
from perdure.testing import Fail, ScriptedModel


async def test_a_request_names_a_configured_model_an_id_or_nothing(server, other, ask):
    ask.configure(cheap={"model": "tiny", "base_url": other.url, "extra_body": {"seed": 7}})
    for model in (None, "some-id", "cheap"):
        await ask(model=model)
    assert [request["model"] for request in server.requests] == ["scripted", "some-id"]
    assert [(request["model"], request["seed"]) for request in other.requests] == [("tiny", 7)]
    assert ask.slots == ["default", "some-id", "cheap"]


async def test_the_configured_default_wins_and_lends_other_ids_its_server_but_not_its_price(server, other, ask):
    ask.configure(default={"model": "big", "base_url": other.url, "input_price": 1, "output_price": 1})
    await ask()
    await ask(model="another")
    assert [request["model"] for request in other.requests] == ["big", "another"]
    assert [usage.unpriced for usage in ask.usages] == [0, 1]


async def test_openai_credentials_go_only_to_their_own_server(server, other, ask, monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "private-org")
    monkeypatch.setenv("OPENAI_ADMIN_KEY", "private-admin")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway: private-gate\nauthorization: private-auth")
    monkeypatch.setenv("OTHER_KEY", "its-own")
    there = {"model": "m", "base_url": other.url}
    ask.configure(bare=there, keyed={**there, "api_key_env": "OTHER_KEY"})
    for model in (None, "bare", "keyed"):
        await ask(model=model)
    assert server.requests[0].headers["X-Gateway"] == "private-gate"
    assert [request.headers.get("Authorization") for request in other.requests] == [None, "Bearer its-own"]
    assert not any("private" in value for request in other.requests for value in request.headers.values())


async def test_headers_from_the_environment_are_trimmed_and_may_stand_in_for_a_key(server, ask, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.setenv("OPENAI_ORG_ID", "org-1\n")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "authorization: Bearer gateway")
    await ask()
    sent = server.requests[0].headers
    assert (sent["OpenAI-Organization"], sent["Authorization"]) == ("org-1", "Bearer gateway")


async def test_a_header_that_cannot_be_sent_names_its_variable(server, ask, monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "org-\u4f60")
    error = await ask.failure()
    assert (error.code, error.retry, server.requests, ask.usages) == ("invalid_settings", False, [], [])
    assert "OPENAI_ORG_ID" in error.message


async def test_the_query_of_a_base_url_is_sent_as_written(other, ask):
    ask.configure(default={"model": "m", "base_url": f"{other.url}/?a=1&a=2&b=&c"})
    await ask()
    assert other.requests[0].path == "/v1/chat/completions?a=1&a=2&b=&c"


async def test_azure_gets_its_deployment_path_version_and_header(other, ask, monkeypatch):
    monkeypatch.setenv("AZ", "azure-key")
    root = other.url.removesuffix("/v1")
    ask.configure(default={"model": "my dep", "base_url": root, "api_version": "2024-10-21", "api_key_env": "AZ"})
    reply = await ask(max_tokens=5)
    (request,) = other.requests
    assert request.path == "/openai/deployments/my%20dep/chat/completions?api-version=2024-10-21"
    assert (request.headers["api-key"], request.headers.get("Authorization")) == ("azure-key", None)
    assert (request["max_completion_tokens"], reply.provider) == (5, "azure.ai.openai")


async def test_a_base_url_alone_means_the_only_listed_model(other, ask, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", other.url)
    other.models = ["one", "two"]
    error = await ask.failure()
    assert not error.retry and "PERDURE_MODEL" in error.message and "one, two" in error.message
    other.models = ["one"]
    assert (await ask()).model == "one"


def test_a_key_alone_means_openai(monkeypatch):
    assert not has_default_model(Config())
    monkeypatch.setenv("OPENAI_API_KEY", "k")
    assert has_default_model(Config())
    endpoint = resolve(Config(), None)
    assert (endpoint.provider, endpoint.model) == ("openai", "gpt-5.4-mini")


async def test_with_nothing_configured_the_error_says_what_to_set(ask):
    for model, code in ((None, "no_model"), ("gpt-4o", "unknown_model")):
        error = await ask.failure(model=model)
        assert (error.code, error.retry) == (code, False) and "OPENAI_API_KEY" in error.message


async def test_the_local_model_is_free_capped_and_found_again_after_a_restart(other, ask):
    urls = []

    async def local():
        return urls.pop()

    ask.configure(local)
    with ScriptedModel() as first:
        urls += [other.url, first.url]
        await ask()
        await ask(max_tokens=10**6)
    assert [(r["model"], r["max_tokens"]) for r in first.requests] == [("small", 1024), ("small", 4096)]
    assert (await ask.failure()).retry
    assert (await ask("again")).value == "again"
    assert ask.usage.cost == 0


@pytest.mark.parametrize(
    ("settings", "code", "words"),
    [
        ({"base_url": "localhost:1/v1"}, "invalid_settings", "base_url of model 'default'"),
        ({"base_url": "http://u:hunter2@127.0.0.1:port/"}, "invalid_settings", "http or https"),
        ({"api_key_env": "UNSET_KEY"}, "bad_key", "Set UNSET_KEY"),
        ({"api_key_env": "sk-hunter2"}, "invalid_settings", "must name a variable"),
        ({"api_key_env": "BROKEN_KEY"}, "bad_key", "Copy the key again"),
        ({"fallback": ["sparee"]}, "invalid_settings", "Did you mean 'spare'"),
        ({"fallback": ["spare"]}, "invalid_settings", "default -> spare -> default"),
    ],
)
async def test_bad_settings_are_named_before_any_request(server, ask, monkeypatch, settings, code, words):
    monkeypatch.setenv("BROKEN_KEY", "hunter2\nX: y")
    ask.configure(default={"model": "m", **settings}, spare={"model": "s", "fallback": ["default"]})
    error = await ask.failure()
    assert (error.code, error.retry, server.requests) == (code, False, [])
    assert words in error.message and "hunter2" not in error.message


async def test_credentials_in_a_url_are_sent_and_never_shown(other, ask):
    ask.configure(default={"model": "m", "base_url": other.url.replace("//", "//me:hunter2@") + "?token=sesame"})
    other.script(Fail(401, "me:hunter2 (bWU6aHVudGVyMg==) with token=sesame is wrong"))
    error = await ask.failure()
    assert other.requests[0].headers["Authorization"] == "Basic bWU6aHVudGVyMg=="
    assert other.requests[0].path == "/v1/chat/completions?token=sesame"
    assert not any(secret in error.message for secret in ("hunter2", "bWU6", "sesame"))


def test_the_light_modules_load_no_http_library():
    code = "import sys, perdure.providers.endpoints, perdure.testing; print({'openai', 'aiohttp'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
