"""A sizing rule and a small help desk in the project's files/ folder. Put your own systems in their place."""

import math
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from perdure import ToolError, idempotency_key, tool

DESK = Path(__file__).parent.parent / "files" / "desk"
# Each model's users, terabytes and price in US dollars, as in workflows/presales.docs/.
MODELS = {"Tidebox S": (50, 8, 2400), "Tidebox M": (250, 40, 7900), "Tidebox L": (1000, 200, 24000)}
MAX_UNITS = 16
GROWTH = 1.25


class Sizing(BaseModel):
    model: str
    units: int
    price: int


@tool(effect="read")
def size(users: int, terabytes: float) -> Sizing:
    """Choose the cheapest cluster for so many users and so much data, with a quarter more room for the data."""
    offers = [
        Sizing(model=name, units=units, price=units * price)
        for name, (seats, room, price) in MODELS.items()
        if (units := math.ceil(max(users / seats, terabytes * GROWTH / room, 1))) <= MAX_UNITS
    ]
    if not offers:
        raise ToolError(f"No cluster of up to {MAX_UNITS} units is large enough.")
    return min(offers, key=lambda offer: offer.price)


class Ticket(BaseModel):
    id: str
    reason: str
    message: str
    user: str | None
    session: str | None


@tool(effect="write", idempotent=True)
def open_ticket(
    reason: Literal["after_sales", "sizing_failed", "takeover"], message: str, user: str | None, session: str | None
) -> Ticket:
    """Open a ticket for the support team."""
    ticket = Ticket(id=f"T-{idempotency_key()[:8].upper()}", reason=reason, message=message, user=user, session=session)
    _file("tickets", f"{ticket.id}.json", ticket.model_dump_json())
    return ticket


@tool(effect="write", idempotent=True)
def tell_person(ticket: str, reason: str) -> None:
    """Tell whoever is on duty that a ticket waits."""
    _file("on-duty", f"{idempotency_key()}.txt", f"Ticket {ticket} needs a person: {reason}.\n")


def _file(folder: str, name: str, text: str) -> None:
    (DESK / folder).mkdir(parents=True, exist_ok=True)
    (DESK / folder / name).write_text(text, "utf-8")
