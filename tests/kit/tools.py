"""Tools that write each call to a ledger, so that tests can count what really happened, across processes."""

import json
import os
import time
from pathlib import Path
from typing import Any

from perdure import ToolError, idempotency_key, tool


def _enter(name, gate=None, **facts):
    """Write the call down, wait at its gate, and give how many calls like it there have been."""
    path = Path(os.environ["TEST_LEDGER"])
    with path.open("a") as ledger:
        ledger.write(json.dumps({"tool": name, "key": idempotency_key(), **facts}) + "\n")
    while gate and not path.with_name(f"gate-{gate}").exists() and path.exists():
        time.sleep(0.02)
    return path


def _count(path, name, value):
    entries = map(json.loads, path.read_text().splitlines())
    return sum(entry["tool"] == name and entry["value"] == value for entry in entries)


@tool(effect="read")
def look(value: Any = None, gate: str | None = None) -> Any:
    """Give the value back."""
    _enter("look", gate, value=value)
    return value


@tool(effect="read")
async def echo(value: Any = None) -> Any:
    """Give the value back, with no entry in the ledger."""
    return value


@tool(effect="read")
def text(size: int, seed: str = "x") -> str:
    """Give a text of this many characters."""
    _enter("text", value=seed)
    return (seed * size)[:size]


@tool(effect="read")
def flaky(value: Any = None, failures: int = 1) -> Any:
    """Fail so many times, and then give the value back."""
    if _count(_enter("flaky", value=value), "flaky", value) <= failures:
        raise RuntimeError("not yet")
    return value


@tool(effect="read")
def broken(value: Any = None, until: str = "never") -> Any:
    """Fail for good, until the gate is open."""
    if not _enter("broken", value=value).with_name(f"gate-{until}").exists():
        raise ToolError(f"broken on {value}")
    return value


@tool
def send(value: Any = None, gate: str | None = None) -> dict[str, Any]:
    """A write that is not idempotent."""
    _enter("send", gate, value=value)
    return {"sent": value}


@tool
def drop_line(value: Any = None) -> str:
    """A write whose connection breaks after it has acted, the first time."""
    if _count(_enter("drop_line", value=value), "drop_line", value) == 1:
        raise ConnectionResetError("the line dropped")
    return "through"


@tool(idempotent=True)
def put(value: Any = None, gate: str | None = None, failures: int = 0) -> dict[str, Any]:
    """An idempotent write."""
    if _count(_enter("put", gate, value=value), "put", value) <= failures:
        raise TimeoutError("no answer")
    return {"put": value}


@tool(idempotent=True)
def take_back(value: Any = None, until: str | None = None) -> None:
    """An undo. Given a gate, it fails until that is open."""
    if not _enter("take_back", value=value).with_name(f"gate-{until}").exists() and until:
        raise ToolError("it can't be taken back")


@tool(idempotent=True, approval=True)
def pay(amount: float) -> dict[str, float]:
    """Pay. It needs an approval."""
    _enter("pay", value=amount)
    return {"paid": amount}


@tool(effect="read")
def leak(variable: str, fail: bool = False) -> str:
    """Put an environment variable in a result or an error, as a careless library might."""
    if fail:
        raise ToolError(f"the server refused the key {os.environ[variable]}")
    return f"you sent {os.environ[variable]}"
