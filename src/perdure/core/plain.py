"""Plain JSON: the only kind of data that a run holds."""

from collections.abc import Callable
from hashlib import sha256
from typing import Any

import orjson
from pydantic_core import from_json, to_json

from perdure.errors import PerdureError

MAX_BYTES = 64 * 2**20
MAX_DEPTH = 100


def dump_plain(data: Any) -> bytes:
    """What `to_json` gives for plain data, but many times faster on long text. It would turn NaN into null."""
    try:
        return orjson.dumps(data)
    except orjson.JSONEncodeError:
        # It takes no whole number of over 64 bits.
        return to_json(data)


def encode(data: Any, dump: Callable[[Any], bytes] = to_json) -> bytes:
    """Compact JSON, with keys in the order given."""
    try:
        encoded = dump(data)
    except ValueError as error:
        raise PerdureError("not_json", f"The value can't be stored as JSON: {error}") from None
    if len(encoded) > MAX_BYTES:
        raise PerdureError("too_large", f"The value is {len(encoded) / 2**20:.0f} MiB; the limit is 64 MiB.")
    return encoded


def decode(encoded: bytes) -> Any:
    return from_json(encoded)


def to_plain(data: Any) -> Any:
    """A copy of outside data (models, dates, tuples) as plain JSON that any envelope of ours can carry."""
    if type(data) is str and len(data) < 2**20 and data.isascii():
        return data
    # The parser stops at 200 levels, so padding makes it enforce our own limit.
    padding = 200 - MAX_DEPTH
    try:
        parsed = from_json(b"[" * padding + encode(data) + b"]" * padding, allow_inf_nan=False)
    except ValueError as error:
        cause = f"is nested more than {MAX_DEPTH} deep" if "recursion" in str(error) else "holds NaN or infinity"
        raise PerdureError("not_json", f"The value can't be stored as JSON: it {cause}.") from None
    for _ in range(padding):
        parsed = parsed[0]
    return parsed


def digest(encoded: bytes) -> str:
    return sha256(encoded).hexdigest()[:32]


def as_text(data: Any) -> str:
    """Text stays as it is; anything else becomes JSON."""
    return data if isinstance(data, str) else encode(data).decode()
