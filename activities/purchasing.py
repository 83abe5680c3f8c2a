"""A pretend set of suppliers, with orders kept in the project's files/ folder. Put your own systems in their place."""

import zlib
from pathlib import Path

from pydantic import BaseModel

from perdure import ToolError, idempotency_key, tool

FILES = Path(__file__).parent.parent / "files"


class Quote(BaseModel):
    supplier: str
    unit_price: float


class Order(BaseModel):
    id: str
    supplier: str
    item: str
    quantity: int
    total: float
    cancelled: bool = False


@tool(effect="read")
def quote(supplier: str, item: str) -> Quote:
    """Ask a supplier for its price. The price here is made up from the two names."""
    return Quote(supplier=supplier, unit_price=50 + zlib.crc32(f"{supplier}/{item}".encode()) % 5000 / 100)


@tool(idempotent=True, approval=True)
def order(supplier: str, item: str, quantity: int, unit_price: float) -> Order:
    """Place an order."""
    if quantity < 1:
        raise ToolError(f"An order needs a quantity of at least 1, and this one has {quantity}.")
    # The key is the same on every retry of this call, so a repeat lands on the same order.
    total = round(quantity * unit_price, 2)
    placed = Order(id=f"PO-{idempotency_key()[:12]}", supplier=supplier, item=item, quantity=quantity, total=total)
    _save("orders", f"{placed.id}.json", placed.model_dump_json())
    return placed


@tool(idempotent=True)
def cancel_order(order: Order) -> None:
    """Call off an order."""
    _save("orders", f"{Path(order.id).name}.json", order.model_copy(update={"cancelled": True}).model_dump_json())


@tool(idempotent=True)
def tell(people: list[str], text: str) -> None:
    """Leave a message for these people."""
    _save("outbox", f"{idempotency_key()}.txt", f"To: {', '.join(people)}\n\n{text}\n")


def _save(folder: str, name: str, text: str) -> None:
    (FILES / folder).mkdir(parents=True, exist_ok=True)
    (FILES / folder / name).write_text(text, "utf-8")
