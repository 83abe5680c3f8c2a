"""Perdure with its default settings: a client and a worker in one process, as the peers are."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from benchmarks.workloads import CHAIN, page_text
from perdure import Client, Flow, Worker, tool


@tool(effect="read")
async def page(number: int) -> str:
    """Read one page."""
    return page_text(number)


def _flow(name: str, given: object, nodes: dict) -> Flow:
    result = f"{{{{ {list(nodes)[-1]} }}}}"
    return Flow.model_validate({"name": name, "inputs": {"given": given}, "nodes": nodes, "outputs": {"got": result}})


def _ask(source: str) -> dict:
    return {"type": "llm", "prompt": f"{{{{ {source} }}}}"}


class Ours:
    def __init__(self, client: Client) -> None:
        links = {f"n{index}": _ask(f"n{index - 1}" if index else "inputs.given") for index in range(CHAIN)}
        agent = {**_ask("inputs.given"), "type": "agent", "tools": f"{__name__}.page", "max_turns": 1000}
        each = {"type": "map", "over": "{{ inputs.given }}", "nodes": {"ask": _ask("item")}, "result": "{{ ask }}"}
        self._client = client
        self._chain = client.load(_flow("chain", "string", links))
        self._agent = client.load(_flow("agent", "string", {"read": {**agent, "context": "all"}}))
        self._map = client.load(_flow("map", ["string"], {"each": each}))

    async def _run(self, flow: object, given: object) -> object:
        run = await self._client.run(flow, {"given": given})
        return run.error or run.outputs["got"]

    async def chain(self, text: str) -> object:
        return await self._run(self._chain, text)

    async def agent(self, prompt: str) -> object:
        return await self._run(self._agent, prompt)

    async def map(self, items: list[str]) -> object:
        return await self._run(self._map, items)


@asynccontextmanager
async def serve(variant: str) -> AsyncIterator[Ours]:
    Path("perdure.toml").write_text('[tools]\npackages = ["benchmarks"]\n')
    async with Client() as client, Worker(client):
        yield Ours(client)
