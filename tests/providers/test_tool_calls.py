import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from perdure.providers.tool_calls import wire_names
from perdure.testing import Say
from tests.kit.project import REFERENCE_DATA

DATA = REFERENCE_DATA / "tool-calls"
TOOLS = [{"name": "activities.billing.refund", "description": "Pay back."}, {"name": "mcp:files/read"}]
LEGAL = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.builds(str.__add__, st.text("a1._/é", min_size=1, max_size=4), st.sampled_from(["", "x" * 70]))))
def test_wire_names_are_legal_unique_and_independent_of_order(names):
    wired = wire_names(names)
    assert all(map(LEGAL.fullmatch, wired.values()))
    assert len(set(wired.values())) == len(set(names))
    assert wired == wire_names(reversed(names))


async def test_a_turn_goes_back_with_wire_names_reasoning_and_valid_arguments(server, ask):
    calls = [("refund", {"amount": 5}), ("read", '{"path": '), ("read", "[1]"), ("made up!", "")]
    server.script(Say(calls=calls, extra={"reasoning_content": ""}))
    reply = await ask(tools=TOOLS)
    assert [(call.name, call.arguments, bool(call.problem)) for call in reply.calls] == [
        ("activities.billing.refund", {"amount": 5}, False),
        ("mcp:files/read", None, True),
        ("mcp:files/read", None, True),
        ("made up!", {}, False),
    ]
    results = [{"role": "tool", "tool_call_id": call.id, "content": "ok"} for call in reply.calls]
    await ask([{"role": "user", "content": "go"}, reply.message, *results], tools=TOOLS)
    sent = server.requests[1]["messages"][1]
    assert sent["reasoning_content"] == ""
    assert [tuple(call["function"].values()) for call in sent["tool_calls"]] == [
        ("activities__billing__refund", '{"amount":5}'),
        ("mcp__files__read", "{}"),
        ("mcp__files__read", "{}"),
        ("made__up__", "{}"),
    ]


async def test_an_id_used_in_an_earlier_turn_is_replaced_the_same_way_each_time(server, ask):
    signature = {"google": {"thought_signature": "sig"}}
    call = {"id": "call_0", "function": {"name": "mcp__files__read"}, "extra_content": signature}
    server.respond = lambda body: json.dumps({"choices": [{"message": {"tool_calls": [call]}}]}).encode()
    first = await ask(tools=TOOLS)
    second, again = [await ask([first.message], tools=TOOLS) for _ in range(2)]
    assert first.calls[0].id == "call_0" != second.calls[0].id == again.calls[0].id
    assert second.message["tool_calls"][0]["id"] == second.calls[0].id
    assert server.requests[1]["messages"][0]["tool_calls"][0]["extra_content"] == signature


async def test_one_tool_a_turn_holds_where_the_server_ignores_it(server, ask):
    server.script(Say(calls=[("refund", {}), ("read", {})]))
    reply = await ask(tools=TOOLS, parallel_tools=False)
    assert server.requests[0]["parallel_tool_calls"] is False
    assert len(reply.calls) == len(reply.message["tool_calls"]) == 1


async def test_no_tool_means_none_where_the_server_ignores_it(server, ask):
    server.respond = lambda body: Say("Let me see.", calls=[("read", {})]) if "tools" in body else "Done."
    assert (await ask(tools=TOOLS, tool_choice="none")).value == ask.shown == "Done."


def json_schema(written):
    spelt = {
        '"type": "dict"': '"type": "object"',
        '"type": "float"': '"type": "number"',
        '"type": "any"': '"title": ""',
    }
    return json.loads(re.sub("|".join(spelt), lambda match: spelt[match[0]], json.dumps(written)))


@pytest.mark.skipif(not DATA.exists(), reason="REFERENCE_DATA names no folder of tool schemas")
@pytest.mark.parametrize("name", ["live_parallel", "live_parallel_multiple"])
async def test_real_tool_schemas_and_their_calls_pass_through(server, ask, name):
    cases, answers = [
        [json.loads(line) for line in (DATA / f"{name}{kind}.jsonl").read_text("utf-8").splitlines()]
        for kind in ("", ".answers")
    ]
    assert cases
    for case, answer in zip(cases, answers, strict=True):
        tools = json_schema(case["function"])
        expected = [
            (tool, {key: options[0] for key, options in arguments.items() if options and options[0] != ""})
            for call in answer["ground_truth"]
            for tool, arguments in call.items()
        ]
        server.script(Say(calls=expected))
        reply = await ask(case["question"][0], tools=tools)
        assert [(call.name, call.arguments) for call in reply.calls] == expected
        sent = [tool["function"] for tool in server.requests[-1]["tools"]]
        assert [tool["parameters"] for tool in sent] == [tool["parameters"] for tool in tools]
        assert all(LEGAL.fullmatch(tool["name"]) for tool in sent)
