"""What is asked of every contestant, and what the model answers."""

import asyncio
import base64
import random
from dataclasses import dataclass
from typing import Any

CHAIN = 10
MAP_CONCURRENCY = 10
AGENT_PROMPT = "Read {turns} pages."
PAGE_TOOL = {
    "type": "function",
    "function": {
        "name": "page",
        "description": "Read one page.",
        "parameters": {"type": "object", "properties": {"number": {"type": "integer"}}, "required": ["number"]},
    },
}


def page_text(number: int) -> str:
    """4 KB that does not compress away, and begins with its number."""
    return f"{number} {base64.b64encode(random.Random(number).randbytes(3072)).decode()}"[:4096]


@dataclass(frozen=True)
class Workload:
    title: str
    shape: str
    contestants: tuple[str, ...]
    size: int = CHAIN
    runs: int = 1
    at_once: int = 1
    delay: float = 0
    rounds: int = 3

    @property
    def steps(self) -> int:
        """An agent's turn is two calls, and its answer one more."""
        return self.runs * (2 * self.size + 1 if self.shape == "agent" else self.size)

    async def run(self, contestant: Any, *, warm_up: bool = False) -> None:
        size, runs = (min(self.size, CHAIN), min(self.runs, 20)) if warm_up else (self.size, self.runs)
        numbers = iter(range(runs))

        async def one_after_another() -> None:
            for number in numbers:
                await self._one(contestant, size, f"message {number}")

        await asyncio.gather(*(one_after_another() for _ in range(self.at_once)))

    async def _one(self, contestant: Any, size: int, text: str) -> None:
        if self.shape == "chain":
            got, wanted = await contestant.chain(text), text
        elif self.shape == "agent":
            got, wanted = await contestant.agent(AGENT_PROMPT.format(turns=size)), f"Read {size}."
        else:
            wanted = [f"item {index}" for index in range(size)]
            got = await contestant.map(wanted)
        if got != wanted:
            raise SystemExit(f"Wrong result: {str(got)[:300]}")


_CHAINS = ("perdure", "temporal", "langgraph", "dbos")
_SHORT_CHAINS = (*_CHAINS, "temporal-local")
_AGENTS = ("perdure", "langgraph", "langgraph-delta", "dbos")

WORKLOADS = {
    "chain": Workload("10-call chain, 20 at once", "chain", _SHORT_CHAINS, runs=200, at_once=20, rounds=7),
    "alone": Workload("10-call chain, alone", "chain", _SHORT_CHAINS, runs=40),
    "slow": Workload("500 ms model, 300 at once", "chain", _CHAINS, runs=300, at_once=300, delay=0.5),
    # Calls this slow are always queued. The model sets the pace, so only the CPU time and the bytes tell anything.
    "queued": Workload("2.1 s model, 50 at once", "chain", ("perdure",), runs=50, at_once=50, delay=2.1, rounds=1),
    "agent-100": Workload("Agent, 100 turns", "agent", (*_AGENTS, "temporal-agents"), size=100),
    "agent-200": Workload("Agent, 200 turns", "agent", _AGENTS, size=200),
    "map-1000": Workload("Map of 1,000", "map", _CHAINS, size=1000),
    # Plain Temporal would pass its limit of 51,200 history events.
    "map-10000": Workload("Map of 10,000", "map", ("perdure", "langgraph", "dbos"), size=10_000),
}
