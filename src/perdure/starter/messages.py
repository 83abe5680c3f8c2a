"""Sessions and messages as users see them."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, computed_field

from perdure.starter.views import Trouble
from perdure.store.sessions import MessageRow, SessionRow


class Said(BaseModel):
    kind: Literal["say", "question", "reply"]
    text: str


class Message(BaseModel):
    """`asking`: the next message answers its question. `waiting`: its run needs staff, an event or a long time."""

    session: str
    user: str | None
    number: int
    id: str
    flow: str
    text: str
    sent_at: datetime
    status: Literal["queued", "running", "asking", "waiting", "answered", "failed"]
    run: str | None
    said: list[Said]
    error: Trouble | None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def reply(self) -> str:
        """All that the user was told."""
        return "\n\n".join(said.text for said in self.said)

    @classmethod
    def of(cls, session: SessionRow, row: MessageRow) -> Message:
        unstarted = row.status == "starting"
        return cls.model_validate(
            {"session": session.id, "user": session.user, "number": row.number, "id": row.id, "sent_at": row.sent_at}
            | {"flow": row.sent.flow, "text": row.sent.text, "said": [*row.told.earlier, *row.told.said]}
            | {"status": "queued" if unstarted else row.status, "run": None if unstarted else row.run}
            | {"error": row.told.error and row.told.error.as_json()}
        )


class Session(BaseModel):
    """`flow` is that of its latest message."""

    id: str
    user: str | None
    flow: str
    messages: int
    started_at: datetime
    updated_at: datetime

    @classmethod
    def of(cls, row: SessionRow) -> Session:
        return cls(**{name: getattr(row, name) for name in cls.model_fields if name != "messages"}, messages=row.sent)


class ChatUpdate(BaseModel):
    """A `text` is a piece of the coming reply: `draft[:offset] + text`. The `reply` replaces the draft."""

    kind: Literal["text", "say", "question", "reply", "done"]
    text: str = ""
    offset: int = 0
    message: Message | None = None
