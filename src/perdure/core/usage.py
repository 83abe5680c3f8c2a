"""What model calls consumed."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Usage:
    """`calls` counts model calls. `unpriced` counts those of unknown price, which `known_cost` leaves out."""

    input_tokens: int = 0
    output_tokens: int = 0
    known_cost: float = 0.0
    calls: int = 0
    unpriced: int = 0

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def cost(self) -> float | None:
        """In US dollars. Unknown is not zero."""
        return None if self.unpriced else self.known_cost

    def __add__(self, other: Usage) -> Usage:
        if self is UNUSED:
            return other
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            round(self.known_cost + other.known_cost, 12),
            self.calls + other.calls,
            self.unpriced + other.unpriced,
        )


UNUSED = Usage()
