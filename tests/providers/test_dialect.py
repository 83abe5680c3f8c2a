import pytest

from perdure.testing import Fail

COUNT = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
TOOLS = [{"name": "look"}]


def formats(server):
    return [request.get("response_format", {}).get("type") for request in server.requests]


async def test_refused_formats_are_stepped_down_from_and_remembered(server, ask):
    refusal = Fail(400, "This response_format type is unavailable now")
    server.respond = lambda body: refusal if "response_format" in body else {"n": 1}
    for _ in range(2):
        assert (await ask(schema=COUNT)).value == {"n": 1}
    assert formats(server) == ["json_schema", "json_object", None, None]
    assert ask.usage.calls == 2


async def test_one_refused_schema_does_not_cost_others_the_native_format(server, ask):
    server.script(Fail(400, "Invalid schema for response_format 'answer'"), {"n": 1}, {"n": 1})
    await ask(schema=COUNT)
    await ask(schema=COUNT)
    assert formats(server) == ["json_schema", "json_object", "json_schema"]


@pytest.mark.parametrize(("mode", "sent"), [("schema", "json_schema"), ("json", "json_object"), ("prompt", None)])
async def test_a_chosen_format_is_kept(server, ask, mode, sent):
    ask.configure(default={"model": "m", "structured": mode})
    server.script(Fail(400, "response_format is not supported"))
    assert (await ask.failure(schema=COUNT)).code == "bad_request"
    assert formats(server) == [sent]


@pytest.mark.parametrize(
    ("name", "fields", "message"),
    [
        ("max_tokens", {"max_tokens": 9}, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."),
        ("temperature", {"temperature": 0}, "'temperature' does not support 0 with this model."),
        ("stream_options", {}, "body.stream_options: Extra inputs are not permitted"),
        ("parallel_tool_calls", {"tools": TOOLS, "parallel_tools": False}, "Unknown parameter: parallel_tool_calls"),
        ("tool_choice", {"tools": TOOLS, "tool_choice": "none"}, "tool_choice is not supported"),
    ],
)
async def test_a_refused_parameter_is_given_up_once(server, ask, name, fields, message):
    server.respond = lambda body: Fail(400, message) if name in body else "fine"
    await ask(**fields)
    await ask(**fields)
    assert [name in request for request in server.requests] == [True, False, False]
    assert server.requests[-1].get("max_completion_tokens") == fields.get("max_tokens")
    assert ("tools" in server.requests[-1]) == (name == "parallel_tool_calls")


async def test_a_value_out_of_range_is_the_users_to_fix(server, ask):
    server.script(Fail(400, "Invalid 'temperature': above the maximum of 2."))
    assert "maximum of 2" in (await ask.failure(temperature=5)).message


async def test_a_server_that_refuses_everything_is_not_asked_forever(server, ask):
    server.respond = lambda body: Fail(400, "unsupported: max_tokens max_completion_tokens temperature")
    assert (await ask.failure(max_tokens=1, temperature=1)).code == "bad_request"
    assert len(server.requests) == 4


async def test_another_providers_turns_are_fitted_to_this_one(server, ask):
    turn = {"role": "assistant", "content": "a", "reasoning": "because"}
    server.script(Fail(400, "property 'reasoning' is unsupported"), Fail(400, "reasoning_content must be passed back"))
    await ask([turn, {"role": "user", "content": "b"}])
    assert server.requests[-1]["messages"][0] == {"role": "assistant", "content": "a", "reasoning_content": ""}
