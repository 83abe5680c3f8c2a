"""What the core asks of the world, and what comes back."""

from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ConfigDict

from perdure.core.node import Retry
from perdure.core.plain import digest, dump_plain
from perdure.core.usage import UNUSED, Usage
from perdure.core.values import NULL, Value, fields, inline

MESSAGE_CHARS = 1500


class Record(BaseModel):
    """Data that is stored with a run. Fields at their default are left out, so a default never changes."""

    model_config = ConfigDict(defer_build=True)

    if not TYPE_CHECKING:
        # Pydantic's own is many times slower, to note which fields were set, and nothing here asks that.
        __setattr__ = object.__setattr__

    def encode(self) -> bytes:
        return self.__pydantic_serializer__.to_json(self, exclude_defaults=True)

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True)


class Failure(Record):
    """`node` is the id of the step where it began."""

    code: str
    message: str
    node: str | None = None
    raw: Value | None = None

    def model_post_init(self, context: Any) -> None:
        if len(self.message) > MESSAGE_CHARS:
            self.message = self.message[: MESSAGE_CHARS - 1] + "…"

    def as_value(self, **more: Value) -> Value:
        """What `errors.NODE` reads."""
        known = {"code": inline(self.code), "message": inline(self.message), "node": inline(self.node)}
        return fields(**known, raw=self.raw or NULL, **more)


class Call(Record):
    """One call to a model or a tool. Its id comes from the step's path, so it is the same on every try and fork."""

    id: str
    kind: str
    request: Value
    retry: Retry | None = None
    timeout: float | None = None
    deadline: float | None = None
    cache: float | None = None
    approved: bool = False
    """An approval stands on the path to it."""
    salt: str = ""
    """Parts it from an earlier call with the same request, when a person asked for a rerun."""
    again: int | None = None
    """A person allowed another try at this generation of a write."""
    settle: Value | None = None
    """A person said that the write is done, with this result."""
    undoes: str | None = None
    """The journal key of the write that it reverses."""
    keep_failure: bool = False
    """A failure is final and is reused, because the run goes on to act on it."""

    def target(self) -> str:
        """The kind of call and the model or tool, as far as they can be told without evaluating anything."""
        request = self.request.get("is") or self.request.get("fields") or self.request.get("render")
        name = request.get("tool") or request.get("model") if isinstance(request, dict) else None
        return f"{self.kind} {name.get('is') if isinstance(name, dict) else name}"


def call_key(lineage: str, call: Call, request: Any) -> str:
    """Names a call in the journal. No id of Temporal's is in it, so it holds across retries, rollovers and forks."""
    return digest(dump_plain([lineage, call.id, call.salt, call.kind, request]))


class Lookup(Record):
    """Either data to evaluate (`peek` keeps it inline), or the key of something an earlier try of the run learnt."""

    value: Value | None = None
    peek: bool = False
    recall: str | None = None


class Doubt(Record):
    """Why a write needs a person: its outcome is unknown, or it was `changed` since an earlier one."""

    message: str
    request: Value | None = None
    returns: dict[str, Any] = {}
    changed: bool = False


class Outcome(Record):
    """Holds a value, an error or a doubt; a recall that found nothing holds none."""

    value: Value | None = None
    error: Failure | None = None
    doubt: Doubt | None = None
    usage: Usage = UNUSED
    attempts: int = 1
    reused: bool = False
    wrote: str | None = None
    """The journal key of a write that this run made."""
    generation: int = 0

    def peeked(self) -> Any:
        """The data of a value that is known to be inline."""
        return (self.value or NULL)["is"]
