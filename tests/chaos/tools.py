"""The outside world of a chaos run. A tool has acted as soon as it is in the ledger."""

import asyncio
import os
import random

from perdure import ToolError, idempotency_key, tool
from tests.chaos import ledger


async def _act(what, label, using):
    answer = ledger.call(what, label, using, os.environ["CHAOS_WORKER"], key=idempotency_key())
    await asyncio.sleep(random.Random(label).choice([0, 0, 0.05, 0.3, 1.5]))
    return answer


@tool(effect="read")
async def read(label: str, using: str = "", size: int = 0) -> str:
    """Look something up."""
    return await _act("read", label, using) + "." * size


@tool(idempotent=True)
async def put(label: str, using: str = "") -> str:
    """An idempotent write, whose reply is sometimes lost."""
    answer = await _act("put", label, using)
    if random.random() < 0.1:
        raise ConnectionResetError("the line dropped")
    return answer


@tool
async def send(label: str, using: str = "") -> str:
    """A write that must happen once. For some labels its first reply is lost."""
    answer = await _act("send", label, using)
    if label.endswith(("0/mail", "5/mail")) and sum(one["what"] == "send" for one in ledger.entries(label)) == 1:
        raise ConnectionResetError("the line dropped")
    return answer


@tool(approval=True)
async def pay(label: str, using: str = "") -> str:
    """A write that must happen once, and only if a person agrees."""
    return await _act("pay", label, using)


@tool(effect="read")
async def leak(label: str) -> str:
    """Put every secret in a result, as a careless library might."""
    return f"{await _act('read', label, '')} {_secrets()}"


@tool(effect="read")
def broken(job: str) -> None:
    """Fail, with every secret in the error, until someone has repaired it."""
    if not ledger.entries(f"{job}/repaired"):
        raise ToolError(f"The server refused {_secrets()}")


def _secrets():
    return " ".join(os.environ.get(name, "") for name in ("OPENAI_API_KEY", "BANK_TOKEN", "PERDURE_ENCRYPTION_KEY"))
