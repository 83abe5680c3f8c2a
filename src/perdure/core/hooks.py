"""Calls that tell someone about a run: a tool, or a webhook."""

from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import model_validator

from perdure.core.node import OneOrMore, Settings
from perdure.core.types import Schema
from perdure.core.urls import written_origin

if TYPE_CHECKING:
    from perdure.core.check import Check, Place


class Hook(Settings):
    """Either `tool` with `args`, or a `url` that gets a POST of `json`."""

    tool: str | None = None
    args: dict[str, Any] = {}
    url: str | None = None
    json_: Any = None
    secret: str | None = None

    model_config = {"alias_generator": lambda name: name.rstrip("_")}

    @model_validator(mode="after")
    def _one_target(self) -> Self:
        if (self.tool is None) == (self.url is None):
            raise ValueError("give either 'tool' or 'url'")
        if self.url is not None and (written_origin(self.url) is None or "{" in self.url):
            raise ValueError("a webhook's 'url' is a full http(s) address with no expression in it")
        return self

    def request(self, default_body: Any) -> tuple[str, Any]:
        """The kind of call, and the template of its request."""
        if self.url is None:
            return "tool", {"tool": self.tool, "args": self.args}
        body = default_body if self.json_ is None else self.json_
        target = {"url": self.url, "origin": written_origin(self.url), "secret": self.secret}
        # A second notice does less harm than none, and the receiver can drop it by its key.
        return "http", {**target, "method": "POST", "json": body, "idempotent": True}

    def check(self, check: Check, place: Place, names: dict[str, Schema]) -> None:
        signature = check.tool((*place, "tool"), self.tool) if self.tool else None
        check.expect((*place, "args"), self.args, signature.parameters if signature else {}, names)
        check.infer((*place, "json"), self.json_, names)
        if self.secret:
            check.secret((*place, "secret"), self.secret)


Hooks = Annotated[list[Hook], OneOrMore]
