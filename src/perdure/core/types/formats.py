"""Where JSON Schema's `format` is checked less strictly than its RFC says. `date` and `uuid` are left as they are."""

from collections.abc import Callable
from datetime import datetime, time

_UNCHECKED = """duration email hostname idn-email idn-hostname ipv4 ipv6 iri iri-reference json-pointer regex
    relative-json-pointer uri uri-reference uri-template"""


def _parses(parse: Callable[[str], object]) -> Callable[[str], bool]:
    def check(text: str) -> bool:
        try:
            parse(text)
        except ValueError:
            return False
        return True

    return check


# Python's own times have no offset, and pydantic takes more as a URL or a duration than the RFCs do.
FORMATS: dict[str, Callable[[str], bool]] = {
    "date-time": _parses(datetime.fromisoformat),
    "time": _parses(time.fromisoformat),
    **dict.fromkeys(_UNCHECKED.split(), lambda text: True),
}
