"""A run's events in short, and a stream of them that resumes in the middle of a model's answer."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any
from zlib import crc32

from pydantic import BaseModel

from perdure.core.run import Event
from perdure.core.usage import Usage as Spent
from perdure.errors import InvalidError
from perdure.starter.views import Trouble, Usage
from perdure.starter.watching import Update

INTERNAL = ("remember", "execution")
ENDS = ("step_finished", "step_failed", "step_stopped")
MOST_MARKS = 32
_ID = re.compile(r"(\d{1,15})((?:~[0-9a-f]{1,8}\.\d{1,9}\.[0-9a-f]{1,8})*)", re.ASCII)


class Brief(BaseModel):
    """An event without its values. Times are seconds since 1970. Fields that do not apply are left out.

    `text` events have no `seq`. A piece whose `offset` is 0 replaces the text of its `call`; any other is appended.
    """

    kind: str
    seq: int | None = None
    at: float | None = None
    step: str | None = None
    type: str | None = None
    parent: str | None = None
    since: float | None = None
    exits: list[str] | None = None
    error: Trouble | None = None
    usage: Usage | None = None
    attempts: int | None = None
    reused: bool | None = None
    substituted: bool | None = None
    handled: bool | None = None
    why: str | None = None
    call: str | None = None
    attempt: int | None = None
    text: str | None = None
    offset: int | None = None
    request: str | None = None
    decision: str | None = None
    outcome: str | None = None
    by: str | None = None
    refused: str | None = None
    status: str | None = None
    code: str | None = None
    message: str | None = None

    @classmethod
    def of(cls, event: Event) -> Brief:
        known = {name: fact for name, fact in event.items() if name in _FIELDS}
        if "refused" in event:
            # What a refused signal said can be of any type.
            known = {name: fact for name, fact in known.items() if isinstance(fact, str) or name in ("seq", "at")}
        if isinstance(usage := known.get("usage"), Mapping):
            known["usage"] = Usage.of(Spent(**usage))
        return cls.model_validate(known)

    @classmethod
    def of_update(cls, update: Update) -> Brief:
        own: dict[str, Any] = {name: fact for name, fact in update if fact is not None}
        return cls.of(update.facts | own | {"at": update.at and update.at.timestamp()})


_FIELDS = frozenset(Brief.model_fields)


@dataclass
class _Text:
    step: str | None
    length: int = 0
    check: int = 0


class Position:
    """How far a reader has got: a place in the log, and the length and checksum of each answer under way.

    After a reconnect the engine tells those answers again from their start. What the reader has is held back.
    """

    def __init__(self, event_id: str) -> None:
        if not (found := _ID.fullmatch(event_id)):
            raise InvalidError("invalid_input", "Last-Event-ID must be the id of an event of this stream.")
        self.seq = int(found[1])
        marks = (mark.split(".") for mark in found[2].split("~")[1:])
        self._texts = {int(call, 16): _Text(None, int(length), int(check, 16)) for call, length, check in marks}
        self._held: dict[int, Update | None] = dict.fromkeys(self._texts)

    def __str__(self) -> str:
        marks = list(self._texts.items())[-MOST_MARKS:]
        return f"{self.seq}" + "".join(f"~{call:x}.{text.length}.{text.check:x}" for call, text in marks)

    def advance(self, update: Update) -> Iterator[Update]:
        """What to send for this update. While one is being sent, the position is just after it."""
        call = _check(update.call or update.step or "")
        if update.kind == "text":
            yield from self._catch_up(call, update) if call in self._held else self._write(call, update)
            return
        if update.kind in (*ENDS, "call"):
            own = [key for key, text in self._texts.items() if update.kind in ENDS and text.step == update.step]
            for key in dict.fromkeys([call, *own]):
                if shorter := self._held.pop(key, None):
                    yield from self._write(key, shorter)
                self._texts.pop(key, None)
        self.seq = update.seq or self.seq
        yield update

    def _catch_up(self, call: int, update: Update) -> Iterator[Update]:
        had, held = self._texts[call], self._held[call]
        had.step = update.step
        whole = (held.text or "" if held and update.offset else "") + (update.text or "")
        if len(whole) < had.length:
            self._held[call] = update.model_copy(update={"text": whole, "offset": 0})
            return
        del self._held[call]
        offset = had.length if _check(whole[: had.length]) == had.check else 0
        if whole[offset:]:
            yield from self._write(call, update.model_copy(update={"text": whole[offset:], "offset": offset}))

    def _write(self, call: int, update: Update) -> Iterator[Update]:
        # An agent's answer can be completed after its call has been told of, and then needs no mark.
        if before := self._texts.get(call) if update.offset else _Text(None):
            piece = update.text or ""
            self._texts[call] = _Text(update.step, before.length + len(piece), _check(piece, before.check))
        yield update


def _check(text: str, before: int = 0) -> int:
    return crc32(text.encode(), before)
