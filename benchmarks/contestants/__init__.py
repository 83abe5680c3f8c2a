"""One module a system. Each has `serve(variant)`, which gives an object with `chain`, `agent` and `map`."""

import sys
from pathlib import Path
from typing import NamedTuple

_AGENTS_PYTHON = str(Path(__file__).parents[2] / ".venv-agents/bin/python")


class Contestant(NamedTuple):
    title: str
    module: str
    uses_temporal: bool = False
    python: str = sys.executable


CONTESTANTS = {
    "perdure": Contestant("Perdure", "ours", uses_temporal=True),
    "temporal": Contestant("Temporal activities", "activities", uses_temporal=True),
    "temporal-local": Contestant("Bare local activities", "local_activities", uses_temporal=True),
    "temporal-agents": Contestant("temporalio-openai-agents", "agents_sdk", uses_temporal=True, python=_AGENTS_PYTHON),
    "langgraph": Contestant("LangGraph", "graphs"),
    "langgraph-delta": Contestant("LangGraph DeltaChannel", "graphs"),
    "dbos": Contestant("DBOS", "steps"),
}
