"""An `http` node's request, checked and encoded before anything is sent."""

import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote, urlsplit

from yarl import URL

from perdure.config import Config
from perdure.core.plain import as_text, encode
from perdure.core.signature import Signature
from perdure.errors import CallError, suggest
from perdure.tools.hosts import CONTROL, Credential, credential, host_matches, same_origin, secret_refused

READS = ("GET", "HEAD")
METHODS = (*READS, "POST", "PUT", "PATCH", "DELETE", "OPTIONS")
HEADER_NAME = re.compile(r"[-!#$%&'*+.^_`|~0-9A-Za-z]+")
# Each of these would let a flow change where a request goes, or where it ends.
RESERVED_HEADERS = ("host", "content-length", "transfer-encoding")
MAX_URL = 64 * 1024


@dataclass(frozen=True)
class HttpRequest:
    """The names in `headers` are in lower case."""

    signature: Signature
    method: str
    url: URL
    headers: dict[str, str]
    body: bytes | None
    secret: Credential | None
    output: dict[str, Any] | None
    accept: list[int]


def check_request(request: dict[str, Any], config: Config) -> HttpRequest:
    method = (request.get("method") or "GET").upper()
    if method not in METHODS:
        raise _bad(f"The method '{method[:50]}' is unknown. {suggest(method, METHODS)}")
    url = parse_url(request["url"]).extend_query(_query(request.get("query") or {}))
    if len(str(url)) > MAX_URL:
        raise _bad(f"The url is longer than {MAX_URL // 1024} KiB. Send the data as json.")
    if (origin := request.get("origin")) is None:
        if not host_matches(url, config.http.allow_hosts):
            fix = "If it may, add it to allow_hosts under [http] in perdure.toml."
            raise CallError("forbidden_host", f"Data chose the host {url.host_port_subcomponent}. {fix}")
    elif not same_origin(url, parse_url(origin)):
        raise CallError("forbidden_host", f"The url leads to {url.origin()}, but the flow names {origin}.")

    secret = credential(request["secret"], config) if request.get("secret") else None
    if secret and not host_matches(url, secret.hosts):
        raise secret_refused(request["secret"], url)
    headers = _headers(request.get("headers") or {})
    body = encode(request["json"]) if "json" in request else None
    if body is not None:
        headers.setdefault("content-type", "application/json")
    effect: Any = "read" if method in READS else "write"
    signature = Signature("http", effect=effect, idempotent=request.get("idempotent") is True)
    return HttpRequest(
        signature, method, url, headers, body, secret, request.get("output"), request.get("accept") or []
    )


def parse_url(written: Any) -> URL:
    if not isinstance(written, str) or re.search(r"[\x00-\x1f\x7f]", written := written.strip()):
        raise _bad("The url must be one line of text.")
    try:
        path, url = urlsplit(written).path, URL(written)
        complete = url.scheme in ("http", "https") and url.host and url.port
    except ValueError as error:
        raise _bad(f"The url can't be read: {error}") from None
    if not complete:
        raise _bad(f"The url {written.partition('?')[0][:200]!r} must begin with http:// or https:// and a host.")
    if url.raw_user is not None or url.raw_password is not None:
        raise _bad("The url holds a user or a password, which would be recorded. Use a named secret.")
    # Judged once decoded, since servers differ on whether they decode before they resolve.
    if any(segment.partition(";")[0] in (".", "..") for segment in re.split(r"[/\\]", unquote(path))):
        raise _bad(f"The url's path {path[:200]!r} has a '.' or '..' segment, which would lead elsewhere.")
    return url


def _query(query: Any) -> list[tuple[str, str]]:
    return [
        (name, as_text(item))
        for name, value in _mapping("query", query).items()
        for item in (value if isinstance(value, list) else [value])
        if item is not None
    ]


def _headers(written: Any) -> dict[str, str]:
    headers = {
        name.lower(): as_text(value) for name, value in _mapping("headers", written).items() if value is not None
    }
    for name, value in headers.items():
        if not HEADER_NAME.fullmatch(name):
            raise _bad(f"{name[:100]!r} can't be the name of a header.")
        if name in RESERVED_HEADERS:
            raise _bad(f"The header '{name}' follows from the request, and can't be set.")
        if CONTROL.search(value):
            raise _bad(f"The header '{name}' holds a line break or another control character.")
    return headers


def _mapping(setting: str, value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise _bad(f"'{setting}' must map names to values.")
    return value


def _bad(message: str) -> CallError:
    return CallError("bad_request", message)
