import jsonschema_rs
import pytest

from perdure.testing import Say

COUNT = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
TREE = {"type": "array", "items": {"$ref": "#"}}
NAMED = {"type": "array", "items": {"$ref": "#/$defs/count"}, "$defs": {"count": COUNT}}


@pytest.mark.parametrize(
    "text",
    [
        '{"n": 1}',
        '```json\n{"n": 1}\n```',
        '```{"n": 1}```',
        '<think>{"n": 2}?</think>\n{"n": 1}',
        'Here:\n```\n{"n": 1}\n```\nAnything else?',
    ],
)
async def test_fences_and_thoughts_need_no_repair(server, ask, text):
    server.script(text)
    assert (await ask(schema=COUNT)).value == {"n": 1}
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("schema", "value", "strict"),
    [
        ({"type": "integer"}, 0, True),
        ({"type": ["string", "null"]}, None, True),
        ({"enum": ["a", "b"]}, "b", True),
        (NAMED, [{"n": 1}], True),
        (TREE, [[], [[]]], True),
        ({}, {"value": 1}, False),
        ({"type": "array"}, [1, "a"], False),
    ],
)
async def test_any_root_type_is_wrapped_and_unwrapped(server, ask, schema, value, strict):
    server.script({"value": value})
    assert (await ask(schema=schema)).value == value
    sent = server.requests[0]["response_format"]["json_schema"]
    assert (sent["schema"]["type"], sent["strict"]) == ("object", strict)
    assert jsonschema_rs.is_valid(sent["schema"], {"value": value})


@pytest.mark.parametrize("note", [{"type": ["string", "null"]}, {"type": "string"}, {"type": "string", "default": "-"}])
async def test_strict_mode_never_forces_a_value_for_an_optional_field(server, ask, note):
    item = {**COUNT, "properties": {**COUNT["properties"], "note": note}}
    answer = {"value": [{"n": 1, "note": None}]}
    server.script(answer)
    assert (await ask(schema={**NAMED, "$defs": {"count": item}})).value == [{"n": 1, "note": note.get("default")}]
    sent = server.requests[0]["response_format"]["json_schema"]
    assert sent["strict"] and jsonschema_rs.is_valid(sent["schema"], answer)
    for loose in ({"n": 1}, {"n": 1, "note": None, "more": 1}):
        assert not jsonschema_rs.is_valid(sent["schema"], {"value": [loose]})


async def test_the_shape_is_also_told_in_the_one_system_message(server, ask):
    server.script({"n": 1})
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Count."}]
    await ask(messages, schema=COUNT)
    system, _ = server.requests[0]["messages"]
    assert system["content"].startswith("Be brief.") and '"n":{"type":"integer"}' in system["content"]
    assert messages[0]["content"] == "Be brief."


async def test_a_wrong_answer_goes_back_with_its_fault(server, ask):
    server.script("One.", {"n": "many"}, {"n": 1})
    assert (await ask(schema=COUNT)).value == {"n": 1}
    assert "not valid JSON" in server.requests[1]["messages"][-1]["content"]
    assert server.requests[2]["messages"][-2]["content"] == '{"n": "many"}'
    assert (ask.shown, ask.usage.calls, len(ask.slots)) == ('{"n": 1}', 3, 3)


@pytest.mark.parametrize(
    "text", ["{}", '{"n": NaN}', '{"n": 1e999}', "[" * 5000, '```\n{"n": 1}\n```\nor\n```\n{"n": 2}\n```'], ids=len
)
async def test_repairs_are_bounded_and_leave_the_raw_text(server, ask, text):
    server.respond = lambda body: text
    error = await ask.failure(schema=COUNT)
    assert (error.code, error.retry, error.raw, len(server.requests)) == ("wrong_shape", False, text, 3)


async def test_a_schema_leaves_tools_open_until_the_last_repair(server, ask):
    server.script(Say(calls=[("look", {})]), "prose", "prose", {"n": 1})
    tools = [{"name": "look"}]
    assert (await ask(schema=COUNT, tools=tools)).calls
    assert (await ask(schema=COUNT, tools=tools)).value == {"n": 1}
    sent = [("response_format" in request, request.get("tool_choice")) for request in server.requests]
    assert sent == [(False, None)] * 3 + [(True, "none")]
