"""Whether an exception leaves it open that the other side acted."""

from collections.abc import Iterator

# Classes are matched by name, so that no HTTP library has to be installed or imported.
NEVER_CONNECTED = {
    "ConnectionRefusedError",
    "gaierror",
    "SSLCertVerificationError",
    "ConnectError",  # httpx
    "ConnectTimeout",  # httpx, requests
    "PoolTimeout",  # httpx
    "ConnectTimeoutError",  # urllib3, botocore
    "ClientConnectorError",  # aiohttp
    "ConnectionTimeoutError",  # aiohttp
}
CUT_OFF = {
    "TimeoutError",  # builtin, urllib3
    "ConnectionError",  # builtin, requests
    "CancelledError",
    "IncompleteRead",  # http.client
    "IncompleteReadError",  # asyncio
    "BadStatusLine",  # http.client
    "SSLEOFError",
    "TimeoutExpired",  # subprocess
    "Timeout",  # requests
    "ChunkedEncodingError",  # requests
    "ProtocolError",  # urllib3, httpx
    "TimeoutException",  # httpx
    "NetworkError",  # httpx
    "ClientConnectionError",  # aiohttp
    "ClientPayloadError",  # aiohttp
}


def may_have_acted(error: BaseException, write: bool) -> bool:
    """True if the exception, or one behind it, is a timeout, a dropped connection or a telling HTTP status."""
    return any(_leaves_open(link, write) for link in _chain(error))


def status_leaves_open(status: int, write: bool) -> bool:
    return status in (502, 504) or (write and status >= 500)


def never_connected(error: BaseException) -> bool:
    return bool(_kinds(error) & NEVER_CONNECTED)


def _leaves_open(error: BaseException, write: bool) -> bool:
    if _kinds(error) & CUT_OFF:
        return not _wraps_refusal(error)
    statuses = (getattr(getattr(error, "response", None), "status_code", None), getattr(error, "status", None))
    return any(isinstance(status, int) and status_leaves_open(status, write) for status in statuses)


def _wraps_refusal(error: BaseException) -> bool:
    """Libraries wrap a refusal in their general error. One merely handled earlier says nothing about this one."""
    wrapped: list[BaseException] = []
    link: object = error
    while isinstance(link, BaseException) and link not in wrapped:
        wrapped.append(link)
        link = link.__cause__ or next(iter(link.args), None)
    return any(map(never_connected, wrapped))


def _chain(error: BaseException) -> Iterator[BaseException]:
    seen, pending = set(), [error]
    while pending:
        link = pending.pop()
        if id(link) in seen:
            continue
        seen.add(id(link))
        yield link
        # A timeout while connecting is caused by a plain timeout, which is no news.
        if not never_connected(link) or not any("Timeout" in kind for kind in _kinds(link)):
            pending += filter(None, (link.__cause__, link.__context__))
        if isinstance(link, BaseExceptionGroup):
            pending += link.exceptions


def _kinds(error: BaseException) -> set[str]:
    return {kind.__name__ for kind in type(error).__mro__}
