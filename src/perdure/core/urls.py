"""URL templates: who chose the host, and how inserted data is kept from changing the address."""

import re

_ORIGIN = re.compile(r"(https?://[^/?#{}\s\\]+)(?:[/?#]|$)", re.IGNORECASE)
_EXPRESSION = re.compile(r"\{\{-?(.*?)-?\}\}", re.DOTALL)


def written_origin(url: str) -> str | None:
    """The scheme, host and port, if the flow's author wrote all of them out."""
    found = _ORIGIN.match(url)
    return found[1] if found else None


def quoting_data(url: str) -> str:
    """The same template, with each inserted value percent-encoded. One that opens the URL is an address, so is not."""

    def quote(found: re.Match[str]) -> str:
        if found.start() == 0:
            return found[0]
        value = re.sub(r"\|\s*urlencode\s*$", "", found[1])
        return "{{ (" + value + ") | string | urlencode | replace('/', '%2F') }}"

    return _EXPRESSION.sub(quote, url.strip())
