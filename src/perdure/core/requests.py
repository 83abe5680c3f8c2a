"""A request to people, a decision on it, and the rules that say whether the decision counts."""

import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from pydantic import ConfigDict, Field, ValidationError

from perdure.core.durations import format_moment
from perdure.core.effects import Record
from perdure.core.plain import encode
from perdure.core.types import STRING, Mismatch, Schema, conform, optional
from perdure.core.values import PEEK_BYTES, Value, computed, inline
from perdure.errors import PerdureError

RequestKind = Literal["approval", "confirm", "ask", "write", "undo", "budget"]

CHOICES: dict[RequestKind, tuple[str, ...]] = {
    "approval": ("approved", "rejected"),
    "confirm": ("approved", "rejected"),
    "ask": ("answered",),
    "write": ("done", "again", "fail"),
    "undo": ("done", "again", "fail"),
    "budget": ("raised", "stop"),
}

SAID = "said"
"""The decision by which a session hands a question its user's next message. With no data, the user has moved on."""


class Refused(PerdureError):
    """A decision that changes nothing."""


class Decision(Record):
    """The body of the `decision` signal. An unknown key is refused: a misspelt `data` must not approve unedited."""

    model_config = ConfigDict(extra="forbid", strict=True)

    request: str = Field(max_length=10_000)
    decision: str = Field(max_length=100)
    by: str = Field(max_length=200)
    comment: str | None = Field(None, max_length=10_000)
    data: Any = None
    id: str | None = Field(None, max_length=200)
    revision: int | None = None


class Request(Record):
    kind: RequestKind
    title: str
    id: str = ""
    step: str = ""
    data: Value | None = None
    accepts: Schema | None = None
    """The type of a decision's `data`; for an approval, of its own data once edited. None allows no data."""
    opened_at: float = 0
    deadline: float | None = None
    approvers: list[str] = []
    """Names and groups. Empty lets anyone decide."""
    barred: list[str] = []
    quorum: int = 1
    remind: float | None = None
    remind_at: float | None = None
    escalate_at: float | None = None
    escalate_to: list[str] = []
    escalated: bool = False
    notices: int = 0
    votes: list[dict[str, str]] = []
    edits: dict[str, Any] = {}
    revision: int = 0
    counted: list[str] = []
    """The ids of the decisions that counted."""

    @classmethod
    def of(cls, kind: RequestKind, title: str, **more: Any) -> Request:
        return cls(kind=kind, title=title, **more)

    @property
    def is_question(self) -> bool:
        """Whether a session's user is the one to answer it."""
        return self.kind in ("ask", "confirm") and not self.approvers

    def shown(self) -> Value:
        data = self.data or inline({})
        return edited(data=data, edits=inline(dict(self.edits))) if self.edits else data

    def deciders(self, at: float | None = None) -> list[str]:
        escalated = self.escalated if at is None else self.escalate_at is not None and at >= self.escalate_at
        return self.approvers + self.escalate_to if escalated and self.approvers else self.approvers

    def shortfall(self, groups: Mapping[str, Iterable[str]]) -> str | None:
        """Why it can't be approved even after it escalates, unless a group gains members."""
        named = people_in(self.approvers + self.escalate_to, groups)
        able = named - set(map(person, self.barred)) | {person(vote["by"]) for vote in self.votes}
        if not self.approvers or len(able) >= self.quorum:
            return None
        who = f"only {', '.join(sorted(able))} may" if able else "nobody may"
        barred = " Whoever started the run may not." if named - able else ""
        return f"Request '{self.id}' has a quorum of {self.quorum}, but {who} decide it.{barred}"

    def audience(self) -> dict[str, Any]:
        told = self.approvers + self.escalate_to if self.escalated else self.approvers
        return {"approvers": told, "deadline": None if self.deadline is None else format_moment(self.deadline)}

    def next_due(self) -> float | None:
        times = (self.deadline, self.remind_at, None if self.escalated else self.escalate_at)
        return min((time for time in times if time is not None), default=None)


@computed("request.edited")
def edited(data: dict[str, Any], edits: dict[str, Any]) -> Any:
    return merge(data, edits)


def merge(data: Any, edits: Any) -> Any:
    """An edit changes the fields that it names, at any depth, and keeps the rest."""
    if isinstance(data, dict) and isinstance(edits, dict):
        return data | {name: merge(data.get(name), edit) for name, edit in edits.items()}
    return edits


def person(name: str) -> str:
    """One spelling for a name, so that `Buyer` and `buyer ` are not two voters."""
    visible = "".join(char for char in name if char.isprintable() or char.isspace())
    return " ".join(unicodedata.normalize("NFKC", visible).casefold().split())


def people_in(names: Iterable[str], groups: Mapping[str, Iterable[str]]) -> set[str]:
    """A name that is no group's is one person."""
    members = {person(group): people for group, people in groups.items()}
    return {person(one) for name in names for one in members.get(person(name), [name])}


def groups_of(name: str, groups: Mapping[str, Iterable[str]]) -> dict[str, bool]:
    """Each group, and whether this person is in it."""
    return {group: person(name) in map(person, members) for group, members in groups.items()}


def parse_decision(body: Any) -> Decision:
    try:
        decision = Decision.model_validate(body)
    except ValidationError as error:
        causes = [f"{'.'.join(map(str, e['loc']))[:60] or 'signal'}: {e['msg']}" for e in error.errors()[:5]]
        raise Refused("malformed", f"The decision is malformed. {'; '.join(causes)}.") from None
    if not person(decision.by):
        raise Refused("malformed", "The decision is malformed. by: it must name a person.")
    return decision


def judge(request: Request, decision: Decision, at: float, groups: Mapping[str, bool]) -> Any:
    """Raise Refused unless the decision counts. Gives its data as checked; for an approval, None unless it edits."""
    who = person(decision.by)
    if decision.id is not None and decision.id in request.counted:
        raise Refused("repeated", "This decision has already been counted.")
    if decision.decision not in CHOICES[request.kind] and not (decision.decision == SAID and request.is_question):
        raise Refused("wrong_choice", f"Request '{request.id}' takes: {', '.join(CHOICES[request.kind])}.")
    if request.deadline is not None and at >= request.deadline:
        raise Refused("late", f"Request '{request.id}' expired at {format_moment(request.deadline)}.")
    if who in map(person, request.barred):
        raise Refused("barred", f"{decision.by} started this run, and so may not decide on it.")
    deciders = request.deciders(at)
    member = {person(group): inside for group, inside in groups.items()}
    # A group's own name is nobody's, or it could be used as one more voter.
    if deciders and not any(member.get(name, name == who) for name in map(person, deciders)):
        raise Refused("not_approver", f"{decision.by} may not decide this. It is for: {', '.join(deciders)}.")
    if decision.revision not in (None, request.revision):
        raise Refused("stale", f"The data has been edited and is now at revision {request.revision}. Look again.")
    data = _checked_data(request, decision)
    if decision.decision == "approved" and data is None and who in (person(vote["by"]) for vote in request.votes):
        raise Refused("repeated", f"{decision.by} has already approved this; it needs {request.quorum} people.")
    return data


def _checked_data(request: Request, decision: Decision) -> Any:
    try:
        if decision.decision == SAID:
            return conform(decision.data, optional(STRING))
        if decision.decision in ("answered", "done", "raised"):
            return conform(decision.data, request.accepts or {})
        if decision.decision != "approved" or decision.data in (None, {}):
            return None
        if request.accepts is None:
            raise Refused("not_editable", f"The data of request '{request.id}' can't be edited.")
        if not isinstance(decision.data, dict):
            raise Refused("wrong_type", "'data' must be an object of the fields to change.")
        conform(decision.data, _partial(request.accepts), null_is_absent=False)
    except Mismatch as error:
        raise Refused("wrong_type", f"The data does not fit. {error}") from None
    if len(encode(merge(request.edits, decision.data))) > PEEK_BYTES:
        raise Refused("too_large", f"The edits to one request can hold at most {PEEK_BYTES // 1024} KiB.")
    current = merge((request.data or {}).get("is", {}), request.edits)
    return None if merge(current, decision.data) == current else decision.data


def _partial(schema: Schema) -> Schema:
    """The same type with every field free to be left out, except inside lists, which are replaced whole."""
    if "properties" not in schema:
        return schema
    return {**schema, "required": [], "properties": {k: _partial(v) for k, v in schema["properties"].items()}}
