"""One flow of a program while it is checked: where it came from, and what was found."""

from dataclasses import dataclass, field
from pathlib import Path

from perdure.core.flow import Flow
from perdure.core.types import ANY, Schema
from perdure.errors import Problem
from perdure.flows.document import Document, Place


@dataclass(frozen=True)
class FlowCall:
    """`guarded`: an approval stands before it. `certain`: every run that gets this far makes it."""

    place: Place
    target: Source
    guarded: bool
    certain: bool


@dataclass(eq=False)
class Source:
    """`unsure` names the top-level keys that could not be read, of which nothing may be concluded."""

    flow: Flow
    document: Document
    folder: Path
    unsure: frozenset[str] = frozenset()
    links: dict[str, Source] = field(default_factory=dict)
    outputs: Schema = field(default_factory=dict)
    data_types: dict[str, Schema] = field(default_factory=dict)
    calls: list[FlowCall] = field(default_factory=list)
    unapproved: list[tuple[Place, str]] = field(default_factory=list)
    """The tools that need an approval, and have none within this flow."""

    @property
    def inputs(self) -> Schema:
        return ANY if "inputs" in self.unsure else self.flow.input_schema

    def report(self, place: Place, code: str, message: str, fix: str | None = None, within: int | None = None) -> None:
        self.document.report(place, code, message, fix, within)

    def problems(self) -> list[Problem]:
        return sorted(dict.fromkeys(self.document.problems), key=lambda problem: problem.line or 0)
