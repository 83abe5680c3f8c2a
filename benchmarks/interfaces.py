"""Times everyday work through Python, the command line and HTTP: `python -m benchmarks.interfaces`."""

import asyncio
import json
import sys
import time
from collections import defaultdict
from itertools import count
from statistics import median
from subprocess import PIPE
from typing import Any

import httpx2

from benchmarks.place import Place, fresh_place
from perdure import Client
from perdure.server.serving import listen, serving
from perdure.starter.tokens import Tokens
from perdure.testing import ScriptedModel

FLOW = """
name: note
inputs: {text: string}
nodes:
  draft: {type: llm, prompt: "{{ inputs.text }}"}
  review: {type: approval, after: draft, title: Send it?}
outputs: {text: "{{ draft }}"}
"""
SIZES = {"100 B": 100, "1 MB": 1_000_000}
ROUNDS = 5


class InPython:
    def __init__(self, client: Client) -> None:
        self._client = client

    async def run(self, run: str, inputs: dict) -> None:
        await self._client.run("note", inputs, id=run)

    async def approve(self, run: str) -> None:
        await self._client.approve(run, "review")

    async def show(self, run: str) -> None:
        await self._client.get(run)

    async def list(self, run: str) -> None:
        await self._client.runs()

    async def fork(self, run: str) -> None:
        await self._client.wait(await self._client.fork(run, rerun=["draft"]))


class ByCommand:
    def __init__(self, place: Place) -> None:
        self._place = place

    async def _type(self, *arguments: str) -> None:
        command = (sys.executable, "-m", "perdure", *arguments, "--json")
        process = await asyncio.create_subprocess_exec(*command, cwd=self._place.root, stdout=PIPE, stderr=PIPE)
        _, complaint = await process.communicate()
        if process.returncode:
            raise SystemExit(complaint.decode())

    async def run(self, run: str, inputs: dict) -> None:
        (self._place.root / "inputs.json").write_text(json.dumps(inputs))
        await self._type("run", "note", "--id", run, "--input-file", "inputs.json")

    async def approve(self, run: str) -> None:
        await self._type("approve", run, "review")

    async def show(self, run: str) -> None:
        await self._type("show", run)

    async def list(self, run: str) -> None:
        await self._type("runs")

    async def fork(self, run: str) -> None:
        await self._type("fork", run, "--rerun", "draft")


class OverHttp:
    def __init__(self, http: httpx2.AsyncClient) -> None:
        self._http = http

    async def _ask(self, method: str, path: str, **options: Any) -> Any:
        return (await self._http.request(method, path, **options)).raise_for_status().json()

    async def run(self, run: str, inputs: dict) -> None:
        body = {"flow": "note", "inputs": inputs}
        await self._ask("POST", "/runs?wait=60", json=body, headers={"Idempotency-Key": run})

    async def approve(self, run: str) -> None:
        await self._ask("POST", f"/runs/{run}/decisions", json={"request": "review", "decision": "approved"})

    async def show(self, run: str) -> None:
        await self._ask("GET", f"/runs/{run}")

    async def list(self, run: str) -> None:
        await self._ask("GET", "/runs")

    async def fork(self, run: str) -> None:
        fork = await self._ask("POST", f"/runs/{run}/fork", json={"rerun": ["draft"]})
        await self._ask("GET", f"/runs/{fork['id']}?wait=60")


async def measure(place: Place) -> None:
    (place.root / "workflows/note.yaml").write_text(FLOW)
    times: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    numbers = count()
    async with Client(place.root) as client:
        place.spawn_worker()
        headers = {"Authorization": f"Bearer {(await Tokens(client.connection).create('bench', ['admin'])).secret}"}
        with listen("127.0.0.1", 0) as listener:
            async with (
                serving(client, listener) as url,
                httpx2.AsyncClient(base_url=f"{url}/api", headers=headers, timeout=60, trust_env=False) as http,
            ):
                ways = {"Python": InPython(client), "Command line": ByCommand(place), "HTTP": OverHttp(http)}
                for title, size in SIZES.items():
                    for name, way in [*ways.items()] * ROUNDS:
                        run = f"run-{next(numbers)}"
                        for work in ("run", "approve", "show", "list", "fork"):
                            inputs = [{"text": run.ljust(size, "x")}] * (work == "run")
                            began = time.perf_counter()
                            await getattr(way, work)(run, *inputs)
                            times[f"`{work}`, {title}"][name].append(time.perf_counter() - began)
    print(f"| Milliseconds | {' | '.join(ways)} |\n| --- | ---: | ---: | ---: |")
    for work, by_way in times.items():
        print(f"| {work} | {' | '.join(f'{median(seconds) * 1000:,.0f}' for seconds in by_way.values())} |")


if __name__ == "__main__":
    with ScriptedModel(record=False) as model, fresh_place(**model.env) as scratch:
        asyncio.run(measure(scratch))
