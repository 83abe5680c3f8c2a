"""`http`: one HTTP request. GET and HEAD are reads; other methods are writes."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from perdure.core.check import Check
from perdure.core.node import Node, OneOrMore
from perdure.core.step import Step
from perdure.core.types import ANY, INTEGER, STRING, Schema, TypeSpec, object_of, to_schema
from perdure.core.urls import quoting_data, written_origin
from perdure.core.values import fields, inline

Method = Annotated[
    Literal["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"],
    BeforeValidator(lambda method: method.upper() if isinstance(method, str) else method),
]


class Http(Node):
    type: Literal["http"] = "http"
    url: str
    method: Method = "GET"
    query: dict[str, Any] | str = {}
    headers: dict[str, Any] | str = {}
    json_: Any = Field(None, alias="json")
    secret: str | None = None
    output: TypeSpec | None = None
    accept: Annotated[list[Annotated[int, Field(ge=100, le=599)]], OneOrMore] = []
    idempotent: bool = False
    """The server drops a repeat of a write by its Idempotency-Key, so it may be retried."""

    TEMPLATES = ("url", "query", "headers", "json_")
    SPELT = ("query", "headers")
    ACTIVITY = "call"

    def unasked_writes(self) -> list[str | None]:
        return [] if self.method in ("GET", "HEAD") else [None]

    def action(self) -> tuple[str, Any]:
        parts = {"url": quoting_data(self.url), "query": self.query, "json": self.json_}
        return self.method, {name: part for name, part in parts.items() if part}

    def check(self, check: Check) -> Schema:
        check.expect(("url",), self.url, STRING)
        check.expect(("query",), self.query, {"type": "object"})
        check.expect(("headers",), self.headers, {"type": "object"})
        check.infer(("json",), self.json_)
        if not self.url.strip().lower().startswith(("http://", "https://", "{")):
            check.problem(("url",), "bad_url", f"'{self.url}' is not a web address.", "Start it with https://.")
        if self.secret:
            check.secret(("secret",), self.secret)
        if self.unasked_writes():
            check.writes(idempotent=self.idempotent)
        # A status in `accept` comes with a body of the server's choosing.
        body = ANY if self.output is None or self.accept else to_schema(self.output)
        return object_of({"status": INTEGER, "body": body})

    def start(self, step: Step) -> None:
        templates = {"url": quoting_data(self.url), "query": self.query, "headers": self.headers}
        if "json_" in self.model_fields_set:
            templates["json"] = self.json_
        fixed = {
            "method": self.method,
            "origin": written_origin(self.url.strip()),
            "secret": self.secret,
            "output": None if self.output is None else to_schema(self.output),
            "accept": self.accept,
            "idempotent": self.idempotent,
        }
        parts = {name: step.render(template) for name, template in templates.items()}
        step.call("http", fields(**parts, **{name: inline(data) for name, data in fixed.items()}))
