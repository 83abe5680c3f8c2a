"""Searches over an invented shop's logs, code and tickets in samples/. Put your own systems' APIs in their place."""

from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field

from perdure import idempotency_key, tool

SAMPLES = Path(__file__).parent / "samples"
FILED = Path(__file__).parent.parent / "files" / "tickets"
MAX_HITS = 20

type Words = Annotated[str, Field(min_length=1, description="Words to look for. Lines with most come first.")]


class Hit(BaseModel):
    source: str
    text: str


class Ticket(BaseModel):
    ticket: str
    title: str
    body: str


def _search(folder: str, words: str) -> list[Hit]:
    def score(hit: Hit) -> int:
        return sum(word in hit.text.casefold() for word in set(words.casefold().split()))

    lines = [
        Hit(source=f"{folder}/{path.name}:{number}", text=line.strip())
        for path in sorted((SAMPLES / folder).iterdir())
        for number, line in enumerate(path.read_text("utf-8").splitlines(), 1)
    ]
    return sorted(filter(score, lines), key=score, reverse=True)[:MAX_HITS]


@tool(effect="read")
def search_logs(words: Words) -> list[Hit]:
    """Search today's service and deploy logs."""
    return _search("logs", words)


@tool(effect="read")
def search_code(words: Words) -> list[Hit]:
    """Search the source code and its settings."""
    return _search("code", words)


@tool(effect="read")
def search_tickets(words: Words) -> list[Hit]:
    """Search the tickets of earlier incidents."""
    return _search("tickets", words)


@tool(effect="write", idempotent=True, approval=True)
def file_ticket(title: str, body: str) -> Ticket:
    """Open a ticket for the team on call."""
    ticket = Ticket(ticket=f"INC-{idempotency_key()[:8]}", title=title, body=body)
    FILED.mkdir(parents=True, exist_ok=True)
    (FILED / f"{ticket.ticket}.json").write_text(ticket.model_dump_json(), "utf-8")
    return ticket
