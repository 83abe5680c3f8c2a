"""The list of an agent's tools, and the check of a reply's calls against it."""

from typing import Any

from perdure.core.plain import decode, to_plain
from perdure.core.types import conform
from perdure.core.values import computed, fingerprint
from perdure.errors import PerdureError, suggest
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


@computed("agent.arguments")
def arguments(written: str) -> Any:
    return decode(written.encode())


@computed("agent.read")
def read(reply: Json, tools: dict[str, Json]) -> Json:
    """What the core steers by. It leaves out the arguments, which may be large."""
    calls, problems = reply["message"].get("tool_calls", ()), reply.get("problems", {})
    if len(calls) > MAX_CALLS:
        return {"calls": [{"problem": f"Make at most {MAX_CALLS} calls in one turn."}]}
    checked = [_read_call(call["function"], tools, problems.get(str(index))) for index, call in enumerate(calls)]
    return {"calls": checked, "unaided": "unaided" in reply}


def _read_call(call: Json, tools: dict[str, Json], problem: str | None) -> Json:
    name = call["name"]
    if name not in tools:
        problem = f"There is no tool '{name[:100]}'. {suggest(name[:100], tools)}"
    if problem:
        return {"problem": problem[:500]}
    try:
        args = to_plain(decode(call["arguments"].encode()))
        conform(args, tools[name]["parameters"], null_is_absent=False)
    except PerdureError as error:
        return {"problem": f"The arguments are wrong. {error}"[:500]}
    except Exception as error:  # A server's schema is a stranger's, and must not end the run.
        return {"problem": f"The arguments can't be checked: {error}"[:500]}
    # Sorted, so that the same arguments in another order are the same call.
    known = {"name": name, "mark": fingerprint([name, sorted(args.items())])}
    if name == PLAN:
        known["plan"] = fingerprint([one["step"] for one in args["steps"]])
    return known | {flag: True for flag in ("writes", "approval") if tools[name][flag]}
