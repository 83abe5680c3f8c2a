"""The product's errors. Each has a stable `code`, and a message written for the user."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches


class PerdureError(Exception):
    """Something a user can act on. The command line prints it without a traceback."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


class InvalidError(PerdureError):
    """A flow, an input or a setting is wrong, and nothing was started."""


@dataclass(frozen=True)
class Problem:
    """One mistake in a flow. A flow built in Python has no line."""

    code: str
    message: str
    file: str
    line: int | None = None
    node: str | None = None
    fix: str | None = None

    def __str__(self) -> str:
        place = self.file if self.line is None else f"{self.file}:{self.line}"
        return f"{place}: {self.message}" + (f" {self.fix}" if self.fix else "")


class FlowError(InvalidError):
    """Every problem found in a flow."""

    def __init__(self, problems: Sequence[Problem]) -> None:
        super().__init__("invalid_flow", "\n".join(map(str, problems)))
        self.problems = list(problems)


class CallError(PerdureError):
    """One attempt at a call failed.

    `retry`: another attempt could succeed. `retry_after`: the seconds that the server asked for.
    `unknown`: the other side may have acted. `raw`: what it said, for the `error` exit to read.
    """

    def __init__(
        self,
        code: str,
        message: str,
        *,
        retry: bool = False,
        retry_after: float | None = None,
        unknown: bool = False,
        raw: str | None = None,
    ) -> None:
        super().__init__(code, message)
        self.retry = retry
        self.retry_after = retry_after
        self.unknown = unknown
        self.raw = raw


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else lists a few."""
    names = list(known)
    if close := get_close_matches(word, names, n=1):
        return f"Did you mean '{close[0]}'?"
    return f"Known: {', '.join(names[:8])}{', …' if len(names) > 8 else ''}." if names else ""
