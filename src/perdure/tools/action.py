"""A call that has been checked, and has not acted yet."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from perdure.core.signature import Signature


@dataclass(frozen=True)
class Action:
    """`await run(key)` makes one attempt under that idempotency key. It gives plain JSON or raises `CallError`."""

    signature: Signature
    run: Callable[[str], Awaitable[Any]]
