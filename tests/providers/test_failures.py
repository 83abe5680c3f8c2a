import time
from email.utils import formatdate

import pytest

from perdure.testing import Fail, Raw, Say

UNFINISHED = b'data: {"choices":[{"delta":{"content":"half"}}]}\n\n'


@pytest.mark.parametrize(
    ("reply", "code", "retry", "billed"),
    [
        (Fail(429, "Slow down", "rate_limit_exceeded"), "rate_limited", True, 0),
        (Fail(429, "No", "insufficient_quota"), "quota_exhausted", False, 0),
        (Fail(429, "No", "project_spend_limit_exceeded"), "quota_exhausted", False, 0),
        (Fail(402, "Pay up"), "quota_exhausted", False, 0),
        (Fail(401), "bad_key", False, 0),
        (Raw(b'[{"error": {"message": "API key not valid."}}]', status=400), "bad_key", False, 0),
        (Fail(404), "unknown_model", False, 0),
        (Fail(400, "Model Not Exist"), "unknown_model", False, 0),
        (Fail(400), "bad_request", False, 0),
        (Fail(400, "No", "context_length_exceeded"), "context_too_long", False, 0),
        (Fail(500, "the request exceeds the available context size"), "context_too_long", False, 0),
        (Fail(400, "No", "content_filter"), "refused", False, 0),
        (Fail(503), "model_unavailable", True, 0),
        (Fail(503, headers={"x-should-retry": "false"}), "model_unavailable", False, 0),
        (Fail(400, headers={"x-should-retry": "true"}), "bad_request", True, 0),
        (Fail(504), "timeout", True, 1),
        (Raw(b"<h1>Bad gateway</h1>", "text/html", 502), "model_unavailable", True, 0),
        (Raw(b"<h1>Welcome</h1>", "text/html"), "bad_reply", True, 1),
        (b"[]", "bad_reply", True, 1),
        (b'data: {"choices": [{"delta": {"content": 5}}]}\n\n', "bad_reply", True, 1),
        (b'{"error": {"code": 429, "message": "busy"}}', "rate_limited", True, 1),
        (UNFINISHED, "cut_off", True, 1),
        (UNFINISHED + b"data: [DONE]\n\n", "cut_off", True, 1),
        (UNFINISHED + b'data: {"error": {"message": "overloaded"}}\n\n', "model_unavailable", True, 1),
        (Say("half", cut=True), "cut_off", True, 1),
        (Say("half", finish_reason="length"), "cut_off", False, 1),
        (Say(calls=[("t", '{"a')], finish_reason="length"), "cut_off", False, 1),
        (Say(finish_reason="content_filter"), "refused", False, 1),
        (Say(extra={"refusal": "I won't."}), "refused", False, 1),
        (" \n", "empty_answer", True, 1),
        ("<think>only this</think>", "empty_answer", True, 1),
    ],
)
async def test_each_failure_has_its_code_and_takes_one_request(server, ask, reply, code, retry, billed):
    server.script(reply)
    error = await ask.failure()
    assert (error.code, error.retry, len(server.requests), ask.usage.calls) == (code, retry, 1, billed)
    assert (error.raw == "half") == ("half" in repr(reply))


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"Retry-After": "7"}, 7),
        ({"Retry-After": "7", "retry-after-ms": "250"}, 0.25),
        ({"Retry-After": "-3"}, 0),
        ({"Retry-After": "1e12"}, 86400),
        ({"Retry-After": "nan"}, None),
        ({"Retry-After": "soon"}, None),
    ],
)
async def test_the_servers_wait_is_passed_on(server, ask, headers, seconds):
    server.script(Fail(429, headers=headers))
    assert (await ask.failure()).retry_after == seconds


async def test_the_wait_may_be_a_date(server, ask):
    server.script(Fail(503, headers={"Retry-After": formatdate(time.time() + 3600, usegmt=True)}))
    assert 3000 < (await ask.failure()).retry_after <= 3600


async def test_an_echoed_key_and_terminal_codes_are_removed(server, ask):
    server.script(Fail(401, "Wrong: scripted-key, also sk-proj-ab****cd \x1b[2J\ud800"))
    message = (await ask.failure()).message
    assert "OPENAI_API_KEY" in message and message.isprintable()
    assert "scripted-key" not in message and "sk-proj" not in message


async def test_a_redirect_is_not_followed(server, other, ask):
    server.script(Fail(307, headers={"Location": f"{other.url}/chat/completions"}))
    assert "Redirects" in (await ask.failure()).message
    assert other.requests == []
