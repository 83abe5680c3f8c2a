"""JSON written by a model or its server, made safe to store."""

import json
from typing import Any

from perdure.core.plain import to_plain
from perdure.errors import PerdureError


def mend(value: Any) -> Any:
    """Join surrogate pairs that a stream split, and replace lone halves, which UTF-8 cannot hold."""
    if isinstance(value, str):
        return value if value.isascii() else value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if isinstance(value, dict):
        return {mend(key): mend(item) for key, item in value.items()}
    return [mend(item) for item in value] if isinstance(value, list) else value


def parse(text: str) -> Any:
    """Raises ValueError with a cause that a model can act on."""
    try:
        return to_plain(mend(json.loads(text, strict=False)))
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    except PerdureError as error:
        raise ValueError(error.message) from None
