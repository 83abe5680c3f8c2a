"""The JSON Schemas of tools, and the error for arguments that break one."""

from collections.abc import Iterable, Sequence
from typing import Any

from perdure.errors import CallError

MAX_PROBLEMS = 10
# Definitions that each use the next twice would otherwise grow exponentially.
MAX_INLINED = 1000
DEFINITIONS = "#/$defs/"


def inline_refs(schema: dict[str, Any]) -> dict[str, Any]:
    """Put definitions where they are used. Recursive ones stay references, with their `$defs`."""
    definitions = schema.get("$defs", {})
    inlined, kept = 0, False

    def expand(part: Any, within: tuple[str, ...]) -> Any:
        nonlocal inlined, kept
        if isinstance(part, list):
            return [expand(item, within) for item in part]
        if not isinstance(part, dict):
            return part
        expanded = {key: expand(value, within) for key, value in part.items()}
        reference = part.get("$ref")
        if not isinstance(reference, str) or not reference.startswith(DEFINITIONS):
            return expanded
        name = reference.removeprefix(DEFINITIONS)
        if name in within or inlined >= MAX_INLINED or not isinstance(definitions.get(name), dict):
            kept = True
            return expanded
        inlined += 1
        del expanded["$ref"]
        return {**expand(definitions[name], (*within, name)), **expanded}

    result: dict[str, Any] = expand({key: value for key, value in schema.items() if key != "$defs"}, ())
    return {**result, "$defs": definitions} if kept else result


def dotted(path: Iterable[str | int]) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")


def bad_arguments(tool: str, problems: Sequence[str]) -> CallError:
    shown = [problem[:300] for problem in problems[:MAX_PROBLEMS]]
    if len(problems) > MAX_PROBLEMS:
        shown.append(f"and {len(problems) - MAX_PROBLEMS} more")
    return CallError("bad_arguments", f"Bad arguments for '{tool}': {'; '.join(shown)}")
