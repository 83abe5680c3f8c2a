"""The list of an agent's tools, and the check of a reply's calls against it."""

from typing import Any

from perdure.core.types import Mismatch, conform
from perdure.core.values import computed, fingerprint
from perdure.errors import suggest
from perdure.nodes.agent.kinds import PLAN, covers

MAX_CALLS = 100
"""In one turn."""

Json = dict[str, Any]


@computed("agent.catalog")
def build(listed: list[Json], own: list[Json], reached: list[Json]) -> dict[str, Json]:
    """A flow is a write if a tool that it `reaches` is one."""
    writes = [tool["name"] for tool in reached if tool["effect"] == "write"]
    return {
        tool["name"]: {
            "description": tool["description"],
            "parameters": tool["parameters"],
            "writes": tool.get("effect") == "write"
            or any(covers(pattern, name) for pattern in tool.get("reaches", ()) for name in writes),
            "approval": tool.get("approval", False),
        }
        for tool in (*listed, *own)
    }


@computed("agent.offered")
def offered(tools: dict[str, Json]) -> list[Json]:
    return [{"name": name, "description": t["description"], "parameters": t["parameters"]} for name, t in tools.items()]


@computed("agent.read")
def read(reply: Json, tools: dict[str, Json]) -> Json:
    """What the core steers by. It leaves out the arguments, which may be large."""
    calls = reply["calls"]
    if len(calls) > MAX_CALLS:
        problem = f"Make at most {MAX_CALLS} calls in one turn."
        return {"count": len(calls), "calls": [{"name": "", "mark": "", "problem": problem}]}
    return {"count": len(calls), "calls": [_read_call(call, tools) for call in calls]}


def _read_call(call: Json, tools: dict[str, Json]) -> Json:
    name, args = call["name"], call["arguments"]
    if problem := _problem(call, tools):
        return {"name": name[:100], "mark": "", "problem": problem[:500]}
    # Sorted, so that the same arguments in another order are the same call.
    known = {"name": name, "mark": fingerprint([name, sorted(args.items())])}
    if name == PLAN:
        known["plan"] = fingerprint([one["step"] for one in args["steps"]])
    return known | {flag: True for flag in ("writes", "approval") if tools[name][flag]}


def _problem(call: Json, tools: dict[str, Json]) -> str | None:
    if call["name"] not in tools:
        name = call["name"][:100]
        return f"There is no tool '{name}'. {suggest(name, tools)}"
    if call["problem"]:
        return str(call["problem"])
    try:
        conform(call["arguments"], tools[call["name"]]["parameters"], null_is_absent=False)
    except Mismatch as error:
        return f"The arguments are wrong. {error}"
    except Exception as error:  # A server's schema is a stranger's, and must not end the run.
        return f"This tool's schema is unusable: {error}"
    return None
