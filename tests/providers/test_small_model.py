"""The protocol, against llama.cpp and a real model."""

import pytest

pytestmark = pytest.mark.timeout(600)
COLOUR = {"type": "object", "properties": {"colour": {"enum": ["red", "green", "blue"]}}, "required": ["colour"]}


@pytest.fixture
def small(small_model, ask):
    async def local():
        return small_model

    ask.configure(local)
    return ask


async def test_text_streams_with_its_usage(small):
    reply = await small("What is the capital of France? Answer in one word.", temperature=0)
    assert "Paris" in reply.value and reply.value == small.shown
    assert small.usage.input_tokens > 0 and small.usage.output_tokens > 0 and small.usage.cost == 0


async def test_the_server_enforces_a_schema_also_beside_closed_tools(small):
    for fields in ({}, {"tools": [{"name": "activities.look"}], "tool_choice": "none"}):
        reply = await small("What colour is grass?", schema=COLOUR, temperature=0, **fields)
        assert reply.value["colour"] in ("red", "green", "blue")
    assert small.usage.calls == 2


async def test_its_limits_are_reported_as_such(small):
    assert (await small.failure("Tell a long story.", max_tokens=3, temperature=0)).code == "cut_off"
    assert (await small.failure("word " * 40_000)).code == "context_too_long"


async def test_its_base_url_is_enough(small_model, ask, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", small_model)
    reply = await ask("Is ice cold?", schema={"type": "boolean"}, temperature=0, max_tokens=100)
    assert reply.model == "small" and isinstance(reply.value, bool)
