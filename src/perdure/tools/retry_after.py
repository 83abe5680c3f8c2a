"""How long a server asks its clients to stay away."""

import math
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz


def retry_after(headers: Mapping[str, str]) -> float | None:
    """Seconds, from `Retry-After` as a number or a date. The mapping must ignore case, as HTTP libraries' do."""
    written = headers.get("retry-after", "")
    try:
        date = parsedate_tz(written)
        seconds = mktime_tz(date) - time.time() if date else float(written)
    except (ValueError, OverflowError):
        return None
    return max(seconds, 0.0) if math.isfinite(seconds) else None
