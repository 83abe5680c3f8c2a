import json
import re
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from perdure.core.plain import encode
from perdure.providers.completion import Completion
from perdure.testing import Raw
from tests.kit.project import REFERENCE_DATA

RECORDED = REFERENCE_DATA / "model-replies/replies.jsonl"
REPLIES = [json.loads(line) for line in RECORDED.read_text("utf-8").splitlines()] if RECORDED.exists() else []


def stream(*deltas):
    chunks = [{"choices": [{"delta": delta}]} for delta in deltas] + [{"choices": [{"finish_reason": "stop"}]}]
    return "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks).encode()


@pytest.mark.skipif(not REPLIES, reason="REFERENCE_DATA names no folder of recorded replies")
@pytest.mark.parametrize("recorded", REPLIES, ids=lambda recorded: Path(recorded["source"]).stem)
async def test_recorded_replies_of_real_providers_are_read(server, ask, recorded):
    body = recorded["body"]
    server.script(Raw(body.encode(), recorded["content_type"], recorded["status"]))
    tools = [{"name": "any"}]
    if recorded["status"] == 404 or "Token limit reached" in body:
        error = await ask.failure(tools=tools)
        assert (error.code, error.retry) == ("unknown_model" if recorded["status"] == 404 else "cut_off", False)
        assert ask.usage.tokens == (0 if recorded["status"] == 404 else 53)
        return
    reply = await ask(tools=tools)
    if "failed_generation" in body:
        (call,) = reply.calls
        assert (call.name, call.arguments) == ("get_something_by_name", None) and "validation failed" in call.problem
        return

    # A second, naive reading: gather every piece, then join.
    chunks = [json.loads(data) for data in re.findall(r"(?m)^data: (\{.*)$", body) or [body]]
    parts = [choice.get("delta") or choice.get("message") or {} for chunk in chunks for choice in chunk["choices"]]

    def joined(name, among=parts):
        return "".join(part[name] for part in among if isinstance(part.get(name), str))

    text = joined("content").split("</think>")[-1].lstrip()
    assert reply.text == ask.shown == text
    functions = [call["function"] for part in parts for call in part.get("tool_calls") or ()]
    starts = [index for index, function in enumerate(functions) if function.get("name")]
    groups = [functions[start:end] for start, end in pairwise([*starts, None])]
    calls = [(group[0]["name"], json.loads(joined("arguments", group) or "{}")) for group in groups]
    assert [(call.name, call.arguments) for call in reply.calls] == calls
    assert reply.value == (None if calls else text) and all(call.id for call in reply.calls)
    for name in ("reasoning", "reasoning_content", "thought_signature"):
        sent = any(isinstance(part.get(name), str) for part in parts)
        assert reply.message.get(name) == (joined(name) if sent else None)
    assert reply.message.get("extra_content") == parts[0].get("extra_content")
    if details := [detail for part in parts for detail in part.get("reasoning_details") or ()]:
        (block,) = reply.message["reasoning_details"]
        assert (block["text"], block["signature"]) == (joined("text", details), joined("signature", details))
    usage = [chunk["usage"] for chunk in chunks if chunk.get("usage")][-1]
    assert (ask.usage.input_tokens, ask.usage.tokens) == (usage["prompt_tokens"], usage["total_tokens"])
    assert (reply.model, reply.response_id) == (chunks[0]["model"], chunks[0]["id"] or None)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    thoughts=st.lists(st.text("<>/think ", max_size=7), max_size=2),
    answer=st.sampled_from(["Yes", "<b>bold</b>", "<thin", "<", "a <think>b</think> c"]),
    size=st.integers(1, 12),
)
def test_leading_thoughts_are_dropped_however_the_stream_is_cut(thoughts, answer, size):
    written = "".join(f"\n<think>{thought}</think>\n" for thought in thoughts) + answer
    shown = []
    completion = Completion(shown.append)
    for start in range(0, len(written), size):
        completion.add({"choices": [{"delta": {"content": written[start : start + size]}}]})
    assert completion.text == answer and answer.startswith("".join(shown))


async def test_split_surrogates_are_joined_and_lone_ones_replaced(server, ask):
    call = {"index": 0, "function": {"name": "t", "arguments": '{"a": "\\udc00"}'}}
    server.script(
        stream({"content": "\ud83d"}, {"content": "\ude00 \ud800", "reasoning": "\udfff", "tool_calls": [call]})
    )
    reply = await ask(tools=[{"name": "t"}])
    assert (reply.text, reply.calls[0].arguments) == ("😀 \ufffd", {"a": "\ufffd"})
    assert b"\xef\xbf\xbd" in encode([reply.message, ask.shown])


@pytest.mark.parametrize(
    "pieces",
    [
        [(0, "x", "a", '{"n"'), (1, "y", "b", '{"n"'), (0, None, None, ":1}"), (1, None, None, ":2}")],
        [(0, "x", "a", '{"n":1}'), (0, "y", "b", '{"n":2}')],
        [(None, "", "a", '{"n":1}'), (None, "", "b", {"n": 2})],
        [(0, "x", "a", '{"n"'), (0, "x", "a", ":1}"), (1, "x", "b", '{"n":2}')],
    ],
    ids=["interleaved", "one index", "no index or id", "repeated name and id"],
)
async def test_streamed_calls_are_told_apart(server, ask, pieces):
    calls = [{"index": i, "id": id, "function": {"name": name, "arguments": text}} for i, id, name, text in pieces]
    server.script(stream(*({"tool_calls": [call]} for call in calls)))
    reply = await ask(tools=[{"name": "a"}, {"name": "b"}])
    assert [(call.name, call.arguments) for call in reply.calls] == [("a", {"n": 1}), ("b", {"n": 2})]
    assert len({call.id for call in reply.calls} - {""}) == 2
