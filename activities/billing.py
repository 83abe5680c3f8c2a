"""A small payment ledger in the project's files/ folder. Put your payment provider's API in its place."""

from pathlib import Path

from pydantic import BaseModel

from perdure import ToolError, idempotency_key, tool

PAYMENTS = Path(__file__).parent.parent / "files" / "payments"


class Receipt(BaseModel):
    receipt: str
    order: str
    amount: float


@tool(effect="write", idempotent=True, approval=True)
def refund(order: str, amount: float) -> Receipt:
    """Pay money back on an order. Use only once the amount is known."""
    if amount <= 0:
        raise ToolError(f"A refund must be above zero, and this one is {amount}.")
    # The key is the same on every retry of this call, so a repeat lands on the same payment.
    receipt = Receipt(receipt=f"R-{idempotency_key()[:12]}", order=order, amount=amount)
    PAYMENTS.mkdir(parents=True, exist_ok=True)
    (PAYMENTS / f"{receipt.receipt}.json").write_text(receipt.model_dump_json())
    return receipt
