import pytest

from perdure.testing import Fail, Say


@pytest.fixture
def with_spare(server, other, ask):
    ask.configure(default={"model": "main", "fallback": ["spare"]}, spare={"model": "second", "base_url": other.url})


@pytest.mark.parametrize(
    ("failure", "last_attempt"), [(Fail(401), False), (Say("half", finish_reason="length"), False), (Fail(429), True)]
)
async def test_a_fallback_answers_when_no_retry_will(with_spare, server, ask, failure, last_attempt):
    server.script(failure)
    reply = await ask(last_attempt=last_attempt)
    assert (reply.model, ask.shown, ask.slots) == ("second", "hello", ["default", "spare"])


async def test_a_passing_failure_is_left_to_the_next_attempt(with_spare, server, other, ask):
    server.script(Fail(429))
    assert (await ask.failure()).code == "rate_limited"
    assert other.requests == []


async def test_a_server_that_is_down_is_skipped_at_once_and_costs_nothing(server, ask, dead_url):
    ask.configure(default={"model": "main", "base_url": dead_url, "fallback": ["spare"]}, spare={"model": "second"})
    assert (await ask()).model == "second"
    assert ask.usage.calls == 1


async def test_when_all_fail_each_cause_is_told_and_any_hope_is_kept(with_spare, server, other, ask):
    server.script(Fail(402, "No credit"))
    other.script(Fail(429, "Busy", headers={"Retry-After": "3"}))
    error = await ask.failure()
    assert (error.code, error.retry, error.retry_after) == ("rate_limited", True, 3)
    assert "No credit" in error.message and "Busy" in error.message


async def test_fallbacks_go_depth_first_and_each_once(server, ask):
    links = {"a": ["b", "c"], "b": ["d"], "c": ["d"], "d": []}
    ask.configure(**{name: {"model": name, "fallback": fallback} for name, fallback in links.items()})
    server.respond = lambda body: Fail(400)
    await ask.failure(model="a")
    assert [request["model"] for request in server.requests] == ["a", "b", "d", "c"]
