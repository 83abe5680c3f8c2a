"""LangGraph with its Postgres checkpointer on a pool, and `durability="sync"`: each step is stored before the next."""

import operator
import os
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Annotated, Any, TypedDict
from uuid import uuid4

from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import Send
from psycopg.rows import dict_row
from psycopg_pool import AsyncConnectionPool

from benchmarks.contestants import asking
from benchmarks.workloads import CHAIN, MAP_CONCURRENCY, page_text


def _said(message: dict) -> dict:
    """Boxed, since a DeltaChannel would turn a bare message into a LangChain object, which is slower."""
    return {"messages": [{"said": message}]}


def _extend(messages: list, writes: Sequence[list]) -> list:
    return [*messages, *(message for write in writes for message in write)]


class Text(TypedDict):
    text: str


class Items(TypedDict):
    items: list[str]
    results: Annotated[list[str], operator.add]


class Messages(TypedDict):
    messages: Annotated[list, operator.add]


class DeltaMessages(TypedDict):
    messages: Annotated[list, DeltaChannel(_extend)]


def _chain() -> StateGraph:
    async def link(state: Text) -> Text:
        return {"text": await asking.ask(state["text"])}

    return StateGraph(Text).add_sequence([(f"n{index}", link) for index in range(CHAIN)]).add_edge(START, "n0")


def _map() -> StateGraph:
    async def one(state: Text) -> dict:
        return {"results": [await asking.ask(state["text"])]}

    graph = StateGraph(Items).add_node("one", one)
    return graph.add_conditional_edges(START, lambda state: [Send("one", {"text": item}) for item in state["items"]])


def _agent(shape: type) -> StateGraph:
    async def think(state: Any) -> dict:
        return _said(await asking.think([box["said"] for box in state["messages"]]))

    async def act(state: Any) -> dict:
        call, number = asking.page_asked_for(state["messages"][-1]["said"])
        return _said({"role": "tool", "tool_call_id": call, "content": page_text(number)})

    async def route(state: Any) -> str:
        return "act" if state["messages"][-1]["said"].get("tool_calls") else END

    graph = StateGraph(shape).add_node("think", think).add_node("act", act)
    return graph.add_edge(START, "think").add_conditional_edges("think", route).add_edge("act", "think")


class Graphs:
    def __init__(self, saver: AsyncPostgresSaver, messages: type) -> None:
        self._chain, self._map, self._agent = (graph.compile(saver) for graph in (_chain(), _map(), _agent(messages)))

    async def _run(self, graph: Any, state: dict, **config: Any) -> dict:
        config |= {"configurable": {"thread_id": str(uuid4())}, "recursion_limit": 10_000}
        return await graph.ainvoke(state, config, durability="sync")

    async def chain(self, text: str) -> str:
        return (await self._run(self._chain, {"text": text}))["text"]

    async def map(self, items: list[str]) -> list[str]:
        return (await self._run(self._map, {"items": items}, max_concurrency=MAP_CONCURRENCY))["results"]

    async def agent(self, prompt: str) -> str:
        state = await self._run(self._agent, _said({"role": "user", "content": prompt}))
        return state["messages"][-1]["said"]["content"]


@asynccontextmanager
async def serve(variant: str) -> AsyncIterator[Graphs]:
    options = {"autocommit": True, "prepare_threshold": 0, "row_factory": dict_row}
    async with AsyncConnectionPool(os.environ["BENCH_POSTGRES"], max_size=10, kwargs=options, open=False) as pool:
        saver = AsyncPostgresSaver(pool)
        await saver.setup()
        yield Graphs(saver, DeltaMessages if variant == "langgraph-delta" else Messages)
