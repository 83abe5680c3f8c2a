"""How the peers call the model: `openai` as it comes or, with BENCH_LEAN set, in the cheapest way that it allows."""

import json
import os
from functools import cache
from typing import Any

from openai import AsyncOpenAI, DefaultAioHttpClient

from benchmarks.workloads import PAGE_TOOL

LEAN = bool(os.environ.get("BENCH_LEAN"))


@cache
def client() -> AsyncOpenAI:
    return AsyncOpenAI(http_client=DefaultAioHttpClient() if LEAN else None)


async def complete(**request: Any) -> dict[str, Any]:
    request["model"] = os.environ["PERDURE_MODEL"]
    if LEAN:
        return (await client().post("/chat/completions", body=request, cast_to=object))["choices"][0]["message"]
    return (await client().chat.completions.create(**request)).choices[0].message.to_dict()


async def ask(text: str) -> str:
    return (await complete(messages=[{"role": "user", "content": text}]))["content"]


async def think(messages: list[dict[str, Any]]) -> dict[str, Any]:
    return await complete(messages=messages, tools=[PAGE_TOOL])


def page_asked_for(message: dict[str, Any]) -> tuple[str, int]:
    call = message["tool_calls"][0]
    return call["id"], json.loads(call["function"]["arguments"])["number"]
