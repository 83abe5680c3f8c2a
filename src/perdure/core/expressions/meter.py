"""Fuel: work is paid for before it is done, so an expression stops at the same point on every machine."""

from typing import Any

from perdure.core.plain import MAX_BYTES, MAX_DEPTH, as_text
from perdure.errors import PerdureError

# One unit is a character copied. The other prices are in proportion to the time that they take.
ITEM = 40
STEP = 200
FUEL = 500_000_000
QUICK_FUEL = 600_000
LONGEST_TEXT = 2 * MAX_BYTES


class ExpressionError(PerdureError):
    """`line` counts within the template's string."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__("expression", message)
        self.args = (message, line)
        self.line = line


class OutOfFuel(ExpressionError):
    """The expression needs more work than it was allowed."""


class Meter:
    __slots__ = ("left",)

    def __init__(self, fuel: int) -> None:
        self.left = fuel

    def spend(self, units: int) -> None:
        if units > 0:
            self.left -= units
        if self.left < 0:
            raise OutOfFuel("it needs too much work. Move heavy work to a tool or a code node.")

    def allot(self, characters: int) -> None:
        """Pay for a text that is about to be built."""
        if characters > LONGEST_TEXT:
            raise OutOfFuel(f"it would build a text of more than {LONGEST_TEXT:,} characters.")
        self.spend(characters)

    def weigh(self, value: Any) -> int:
        """Pay for visiting all of a value, and return the price. A part that is shared counts each time."""
        before = self.left
        level = [value]
        for _ in range(MAX_DEPTH + 10):
            below: list[Any] = []
            characters = 0
            for part in level:
                if isinstance(part, str):
                    characters += len(part)
                elif isinstance(part, list):
                    self.spend(ITEM * (len(part) + 1))
                    below += part
                elif isinstance(part, dict):
                    self.spend(ITEM * (2 * len(part) + 1))
                    below += part
                    below += part.values()
                elif isinstance(part, int):
                    characters += part.bit_length()
            self.allot(characters)
            if not below:
                return before - self.left
            level = below
        raise ValueError(f"the value is nested more than {MAX_DEPTH} deep")

    def text(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        self.spend(STEP)
        self.weigh(value)
        return as_text(value)

    def join(self, pieces: list[str], separator: str = "") -> str:
        self.allot(sum(map(len, pieces)) + len(separator) * len(pieces))
        return separator.join(pieces)
