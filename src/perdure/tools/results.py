"""What a call hands back: a result that can be kept, or a message that can."""

from string import ascii_letters, digits
from typing import Any

from perdure.core.plain import to_plain
from perdure.core.signature import Signature
from perdure.core.types import Mismatch, conform
from perdure.errors import CallError, PerdureError

MAX_MESSAGE = 2000
WORD_CHARACTERS = ascii_letters + digits + "-_.+/=%"


def checked_result(signature: Signature, value: Any, output: dict[str, Any] | None = None) -> Any:
    try:
        plain = to_plain(value)
        return conform(plain, output) if output else plain
    except Mismatch as error:
        raise bad_result(signature, f"doesn't fit its declared output: {error}") from None
    except PerdureError as error:
        raise bad_result(signature, f"can't be kept. {error}") from None


def bad_result(signature: Signature, cause: str) -> CallError:
    """A write has acted by the time that it returns, so a result that is no use leaves its outcome unknown."""
    message = printable(f"The result of '{signature.name}' {cause}")
    return CallError("bad_result", message, unknown=signature.effect == "write")


def printable(message: str) -> str:
    """Bounded, and free of the lone surrogates that no store takes. A cut word goes whole: it may be half a secret."""
    if len(message) > MAX_MESSAGE:
        head = message[:MAX_MESSAGE]
        message = head[:-200] + head[-200:].rstrip(WORD_CHARACTERS) + "…"
    return message.encode(errors="backslashreplace").decode()
