import pytest

from perdure.config import Config
from perdure.core.usage import Usage
from perdure.providers.endpoints import OPENAI_MODEL, resolve
from perdure.providers.prices import usage_of
from perdure.testing import Say


async def test_configured_prices_win(server, ask):
    ask.configure(default={"model": "gpt-4o", "input_price": 2, "output_price": 10})
    server.script(Say("ok", usage=(1000, 100)))
    await ask()
    assert ask.usages == [Usage(1000, 100, 0.003, calls=1)]


async def test_cached_tokens_have_their_own_listed_rate(server, ask):
    usage = {"prompt_tokens": 10_000, "completion_tokens": 1000, "prompt_tokens_details": {"cached_tokens": 4000}}
    server.script(Say("ok", usage=usage))
    await ask(model="gpt-4o-mini")
    assert ask.usage.cost == pytest.approx((6000 * 0.15 + 4000 * 0.075 + 1000 * 0.6) / 1e6)


@pytest.mark.parametrize(
    ("settings", "usage"),
    [
        ({"model": "home-made"}, (10, 10)),
        ({"model": "deepseek-chat"}, (10, 10)),
        ({"model": "gpt-99-unheard-of"}, (10, 10)),
        ({"model": "m", "input_price": 1}, (10, 10)),
        ({"model": "m", "input_price": 1, "output_price": 1}, False),
        ({"model": "gpt-4o"}, {"prompt_tokens": "many", "completion_tokens": -1}),
    ],
)
async def test_unknown_is_not_zero(server, ask, settings, usage):
    ask.configure(default=settings)
    server.script(Say("ok", usage=usage))
    await ask()
    assert (ask.usage.calls, ask.usage.cost) == (1, None)


@pytest.mark.parametrize(
    ("base_url", "asked", "answered"),
    [
        ("https://api.openai.com/v1", OPENAI_MODEL, None),
        ("https://api.deepseek.com", "deepseek-chat", None),
        ("https://openrouter.ai/api/v1", "anthropic/claude-sonnet-4.5", None),
        ("https://example.openai.azure.com", "my-deployment", "gpt-4o-2024-11-20"),
    ],
)
def test_the_list_knows_the_main_providers(monkeypatch, base_url, asked, answered):
    monkeypatch.setenv("OPENAI_API_KEY", "k")
    endpoint = resolve(Config(models={"m": {"model": asked, "base_url": base_url}}), "m")
    assert usage_of(endpoint, {"prompt_tokens": 1000, "completion_tokens": 10}, answered).cost > 0
