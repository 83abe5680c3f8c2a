"""How long a server asks its clients to stay away."""

import math
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz

MAX_SECONDS = 24 * 3600.0


def retry_after(headers: Mapping[str, str]) -> float | None:
    """Seconds, from `retry-after-ms`, or `Retry-After` as a number or a date. The mapping must ignore case."""
    written, seconds = headers.get("retry-after", ""), math.nan
    with suppress(ValueError, OverflowError):
        date = parsedate_tz(written)
        seconds = mktime_tz(date) - time.time() if date else float(written)
    with suppress(ValueError):
        seconds = float(headers.get("retry-after-ms", "")) / 1000
    return min(max(seconds, 0.0), MAX_SECONDS) if math.isfinite(seconds) else None
