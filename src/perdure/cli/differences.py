"""Prints where two runs or versions part."""

import json
from collections.abc import Iterable
from difflib import unified_diff
from typing import TYPE_CHECKING, Any

from perdure.cli.output import say

if TYPE_CHECKING:
    from perdure.releases.comparing import Comparison, Difference

MAX_LINES = 40
LINE_CHARS = 400
_VERDICTS = {"same": "The same.", "different": "Different.", "unjudged": "Could not judge it to the end."}


def lines_of(data: Any, place: str = "") -> list[str]:
    """Each leaf on a line with its path, and text with its own line breaks."""
    if data and isinstance(data, dict):
        return [line for key, part in data.items() for line in lines_of(part, f"{place}.{key}" if place else key)]
    if data and isinstance(data, list) and any(isinstance(item, dict | list) for item in data):
        return [line for index, item in enumerate(data) for line in lines_of(item, f"{place}[{index}]")]
    label = f"{place}: " if place else ""
    if isinstance(data, str) and "\n" in data:
        return [f"{label}|", *(f"  {line}" for line in data.split("\n"))]
    return [label + json.dumps(data, ensure_ascii=False)]


def print_differences(differences: Iterable[Difference]) -> None:
    for difference in differences:
        say(f"{difference.place} ({difference.kind}): {difference.message}")
        if difference.kind not in ("path", "status"):
            print_change(difference.before, difference.after)


def print_change(before: Any, after: Any) -> None:
    sides = [[] if side is None else lines_of(side) for side in (before, after)]
    changed = [line for line in list(unified_diff(sides[0], sides[1], n=0))[2:] if not line.startswith("@@")]
    for line in changed[:MAX_LINES]:
        say(f"  {line[0]} {line[1:LINE_CHARS]}{'…' * (len(line) > LINE_CHARS)}")
    if len(changed) > MAX_LINES:
        say(f"  … and {len(changed) - MAX_LINES:,} more lines; --json has them all.")


def print_comparison(comparison: Comparison) -> None:
    print_differences(comparison.differences)
    for gap in comparison.gaps:
        say(f"{gap.id or comparison.run} (unjudged): {gap.why}.")
    say(_VERDICTS[comparison.verdict])
