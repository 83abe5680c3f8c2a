"""Times, amounts, values and commands as people read them."""

import json
import shlex
from datetime import UTC, datetime
from typing import Any

from perdure.cli.output import clean, one_line
from perdure.core.plain import as_text
from perdure.starter.views import Usage


def counted(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'s' * (number != 1)}"


def span(seconds: float) -> str:
    if seconds < 0.9995:
        return f"{max(seconds, 0) * 1000:.0f}ms"
    if seconds < 59.95:
        return f"{seconds:.1f}s"
    if round(seconds) < 3600:
        return _two_units(round(seconds), 60, "m", "s")
    if round(seconds / 60) < 24 * 60:
        return _two_units(round(seconds / 60), 60, "h", "m")
    return _two_units(round(seconds / 3600), 24, "d", "h")


def _two_units(amount: int, parts: int, large: str, small: str) -> str:
    whole, rest = divmod(amount, parts)
    return f"{whole}{large}" + (f"{rest}{small}" if rest else "")


def since(moment: datetime) -> float:
    return (datetime.now(UTC) - moment).total_seconds()


def relative(moment: datetime) -> str:
    seconds = since(moment)
    words = f"{abs(seconds):.0f}s" if abs(seconds) < 59.5 else span(abs(seconds))
    return f"{words} ago" if seconds >= 0 else f"in {words}"


def when(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M %Z} ({relative(moment)})"


def spent(usage: Usage | None) -> list[str]:
    if usage is None or not (tokens := usage.input_tokens + usage.output_tokens):
        return []
    cost = usage.cost or 0
    price = "<$0.0001" if cost < 0.0001 else f"${cost:,.4f}" if cost < 1 else f"${cost:,.2f}"
    return [counted(tokens, "token"), *[price] * bool(cost)]


def brief(value: Any, most: int = 100) -> str:
    """The start of a value, on one line."""
    if isinstance(value, dict) and value:
        fields = (f"{name}: {as_text(part)[:most]}" for name, part in list(value.items())[:most])
        return one_line(", ".join(fields), most)
    return one_line(as_text(value[:most] if isinstance(value, list) else value), most)


def in_full(value: Any, most: int | None = None) -> str:
    """Text as it is and anything else as JSON. What is cut is said to be."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    if not isinstance(value, str) and len(text) > 60:
        text = json.dumps(value, ensure_ascii=False, indent=2)
    if most is not None and len(text) > most:
        text = f"{text[:most]}… ({len(text) - most:,} more characters; --json shows all)"
    return clean(text)


def command(*arguments: str) -> str:
    """Safe to paste, whatever an id holds."""
    return clean(shlex.join(["perdure", *arguments]))


def database_place(dsn: str) -> str:
    """The host and the database, without any password."""
    return dsn.rpartition("@")[2].partition("?")[0].rpartition("://")[2] if "://" in dsn else "external"
