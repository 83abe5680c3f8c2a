"""What the checker offers to a node kind's type rule."""

from collections.abc import Collection
from typing import Any, Protocol

from perdure.core.signature import Signature
from perdure.core.types import Schema

Place = tuple[str | int, ...]
"""The keys that lead from a node to one of its settings, as they are written in the file."""


class Check(Protocol):
    """Checks one node. The settings that all nodes share (`after`, `if`, `fallback`, ...) are checked for it."""

    @property
    def name(self) -> str:
        """The node's name."""

    def problem(self, place: Place, code: str, message: str, fix: str | None = None) -> None: ...

    def infer(self, place: Place, template: Any, names: dict[str, Schema] | None = None) -> Schema:
        """The type of a template, which may also read `names`."""

    def expect(self, place: Place, template: Any, wanted: Schema, names: dict[str, Schema] | None = None) -> Schema:
        """As `infer`, and report a template that can't fit: a wrong type, or a missing or unknown field."""

    def result_of(self, wire: str) -> Schema:
        """The type that `node` or `node.exit` gives."""

    def body(self, names: dict[str, Schema]) -> dict[str, Schema]:
        """Check the node's body, and give the types of its `body_outputs`."""

    def flow(self, place: Place, written: str) -> tuple[Schema, Schema]:
        """The input and output types of a sub-flow."""

    def tool(self, place: Place, name: str, *, asks: bool = False) -> Signature | None:
        """Report a tool that is unknown, or that needs an approval and has none. None if nothing is known of it.

        `asks` says that the node gets an approval for each call itself.
        """

    def writes(self, *, idempotent: bool) -> None:
        """The node is a write: report `fallback`, `cache` and, unless it is idempotent, `retry`."""

    def secret(self, place: Place, name: str) -> None:
        """Report a secret that the settings do not declare."""

    def people(self, names: Collection[str]) -> set[str]:
        """Those who are named, or are in a named group of perdure.toml."""

    def rule(self, place: Place, rule: str) -> None:
        """Report a keyword that is empty, or a /pattern/ that does not compile."""

    def code(self, place: Place, source: str, given: Collection[str]) -> None:
        """Report Python that does not parse, does not end in an expression, or uses a name that it is not `given`."""
