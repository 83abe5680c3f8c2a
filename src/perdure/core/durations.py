"""Durations (`500ms`, `1h30m`, `3d`) and moments as people write them, held as seconds."""

import re
from datetime import UTC, datetime
from typing import Annotated

from pydantic import BeforeValidator, PlainSerializer, WithJsonSchema

_UNITS = {"d": 86400.0, "h": 3600.0, "m": 60.0, "s": 1.0, "ms": 0.001}
_PART = r"(\d+(?:\.\d+)?) ?(ms|s|m|h|d) ?"
LONGEST = 3650 * _UNITS["d"]


def parse_duration(written: object) -> float:
    """A bare number is refused: it does not say whether it counts seconds or days."""
    if not isinstance(written, str) or not re.fullmatch(f"(?:{_PART})+", written):
        raise ValueError(
            f"{written!r:.100} is not a duration. Write a number and a unit, as in 500ms, 30s, 5m, 2h or 3d"
        )
    seconds = sum(float(amount) * _UNITS[unit] for amount, unit in re.findall(_PART, written))
    if seconds > LONGEST:
        raise ValueError(f"{written} is longer than the limit of 3650d")
    return round(seconds, 3)


def format_duration(seconds: float) -> str:
    milliseconds = round(seconds * 1000)
    unit = next(unit for unit, size in _UNITS.items() if milliseconds % round(size * 1000) == 0)
    return f"{milliseconds // round(_UNITS[unit] * 1000)}{unit}" if milliseconds else "0s"


def parse_moment(written: object) -> float:
    """A time with no zone is refused: workers in two places would read it differently."""
    try:
        moment = datetime.fromisoformat(str(written))
    except ValueError:
        moment = None
    if moment is None or moment.tzinfo is None:
        raise ValueError(
            f"{written!r:.100} is not a date and time with a zone. Write it as in 2030-01-31T09:00:00+01:00"
        )
    return moment.timestamp()


def format_moment(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


Duration = Annotated[
    float,
    BeforeValidator(parse_duration),
    PlainSerializer(format_duration),
    WithJsonSchema({"type": "string", "pattern": f"^({_PART})+$"}),
]
