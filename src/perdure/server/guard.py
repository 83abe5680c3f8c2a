"""What every request passes first: its host, its origin, its token, its rate and its body."""

import time
from urllib.parse import unquote, urlsplit

from cachetools import TTLCache
from pydantic_core import from_json
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from yarl import URL

from perdure.core.plain import to_plain
from perdure.errors import InvalidError, PerdureError
from perdure.server.context import Identity, Site, not_signed_in
from perdure.server.problems import refusal
from perdure.starter.tokens import Kind

LOOPBACK = ("127.0.0.1", "localhost", "::1")
HEALTH = ("/api/health", "/api/health/ready")
SIGN_IN = "/api/sign-in"
WEBHOOKS = "/api/webhooks/"
STRANGER_PER_MINUTE = 120
STRANGER_BYTES = 2**20

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; font-src 'self'; "
    "connect-src 'self'; worker-src 'self'; manifest-src 'self'; base-uri 'none'; form-action 'self'; "
    "frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Allowance:
    """A token bucket for each key. One that has been idle for a minute is full, and is forgotten."""

    def __init__(self, per_minute: int) -> None:
        self._size = per_minute
        self._buckets: TTLCache[str, tuple[float, float]] = TTLCache(10_000, 60)

    def spend(self, key: str) -> None:
        now = time.monotonic()
        left, then = self._buckets.get(key, (self._size, now))
        left = min(self._size, left + (now - then) * self._size / 60)
        if left < 1:
            raise PerdureError("too_many_requests", f"The limit is {self._size:,} such requests a minute.")
        self._buckets[key] = (left - 1, now)


class Guard:
    """All of /api is closed, except for the health checks, signing in, and webhooks, which are signed."""

    def __init__(self, app: ASGIApp, site: Site) -> None:
        self._app, self._site, self._limits = app, site, site.client.config.server
        self._hosts = {*LOOPBACK, URL(site.url).raw_host, *map(str.lower, self._limits.hosts)}
        self._known, self._strangers = Allowance(self._limits.per_minute), Allowance(STRANGER_PER_MINUTE)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        request = Request(scope, receive)

        async def answer(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        try:
            unread = [await self._admit(request)]
        except PerdureError as error:
            await refusal(error, self._site.redactor)(scope, receive, answer)
            return
        except ClientDisconnect:
            return

        async def read() -> Message:
            return {"type": "http.request", "body": unread.pop()} if unread else await receive()

        await self._app(scope, read, answer)

    async def _admit(self, request: Request) -> bytes:
        scope, address = request.scope, request.client.host if request.client else ""
        if "\0" in scope["path"] or b"%00" in scope["query_string"]:
            raise PerdureError("bad_request", "An address can't hold a NUL.")
        # A probe names the machine by whatever address it has, and learns nothing private.
        if scope["path"] in HEALTH:
            self._known.spend(f"\0health {address}")
            return b""
        self._check_host(request)
        if not scope["path"].startswith("/api/"):
            return b""
        parts = (unquote(part).replace("%", "%25").replace("/", "%2F") for part in scope["raw_path"].split(b"/"))
        scope["path"] = path = "/".join(parts)
        self._check_origin(request)
        if path.startswith(WEBHOOKS):
            self._known.spend(f"\0{address}")
        elif path == SIGN_IN:
            self._strangers.spend(f"\0{address}")
        elif caller := await self._identify(request):
            self._known.spend(caller.name)
            request.state.caller = caller
            return await _body(request, self._limits.max_body_bytes)
        else:
            self._strangers.spend(address)
            raise not_signed_in()
        return await _body(request, min(STRANGER_BYTES, self._limits.max_body_bytes))

    def _check_host(self, request: Request) -> None:
        """A page can point its own name at this address, but its requests then carry that name."""
        try:
            known = urlsplit(f"//{request.headers.get('host', '')}").hostname in self._hosts
        except ValueError:
            known = False
        if not known:
            raise PerdureError("wrong_host", "This server has another name. Give `perdure serve` its --url.")

    def _check_origin(self, request: Request) -> None:
        headers = request.headers
        own = (None, f"{request.scope['scheme']}://{headers['host']}", self._site.url)
        # Another port of this host is the same *site*, so SameSite cookies would not keep it out.
        if headers.get("origin") not in own or headers.get("sec-fetch-site", "none") not in ("same-origin", "none"):
            raise PerdureError("cross_site", "Pages of other sites can't use this API.")

    async def _identify(self, request: Request) -> Identity | None:
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        kind: Kind = "token" if scheme.lower() == "bearer" else "cookie"
        secret = bearer.strip() if kind == "token" else request.cookies.get(self._site.cookie)
        if secret and (holder := await self._site.tokens.identify(secret, kind)):
            return Identity(holder, secret)
        return None


async def _body(request: Request, most: int) -> bytes:
    too_large = PerdureError("too_large", f"A request's body can hold at most {most:,} bytes.")
    if int(request.headers.get("content-length", 0)) > most:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > most:
            raise too_large
    try:
        to_plain(from_json(body or b"null"))
    except (ValueError, PerdureError) as error:
        raise InvalidError("bad_request", f"The body must be JSON. {error}") from None
    return bytes(body)
