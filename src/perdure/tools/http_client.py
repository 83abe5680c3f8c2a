"""Sends an `http` node's request, and says truthfully whether the server may have acted."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import aiohttp
from yarl import URL

from perdure.config import Config
from perdure.core.plain import decode
from perdure.errors import CallError
from perdure.tools.action import Action
from perdure.tools.hosts import host_matches, same_origin, shown
from perdure.tools.http_request import READS, HttpRequest, check_request, parse_url
from perdure.tools.outcome import never_connected, status_leaves_open
from perdure.tools.results import checked_result, printable
from perdure.tools.retry_after import retry_after

MAX_REDIRECTS = 10
CONNECT_SECONDS = 10
REDIRECTS = (301, 302, 303, 307, 308)
# Any other header may hold a credential, so it stays with the origin that it was written for.
TRAVELLING_HEADERS = ("accept", "accept-language", "content-type", "idempotency-key", "user-agent")


@dataclass(frozen=True)
class Reply:
    response: aiohttp.ClientResponse
    text: str


class HttpClient:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._sessions: dict[bool, aiohttp.ClientSession] = {}

    def prepare(self, request: dict[str, Any]) -> Action:
        checked = check_request(request, self._config)
        return Action(checked.signature, partial(self._run, checked))

    async def close(self) -> None:
        while self._sessions:
            await self._sessions.popitem()[1].close()

    async def _run(self, request: HttpRequest, key: str) -> Any:
        if request.method not in READS:
            request = replace(request, headers={"idempotency-key": key, **request.headers})
        hop, acted = request, False
        try:
            for _ in range(MAX_REDIRECTS + 1):
                reply = await self._send(hop)
                status = reply.response.status
                if status not in REDIRECTS or status in request.accept or "location" not in reply.response.headers:
                    return _result(hop, reply)
                acted = acted or (hop.method not in READS and status not in (307, 308))
                hop = self._redirected(hop, request.url, status, reply.response.headers["location"])
            raise CallError("bad_redirect", f"{_named(request)} was redirected more than {MAX_REDIRECTS} times.")
        except CallError as error:
            error.unknown = error.unknown or acted
            raise

    def _redirected(self, hop: HttpRequest, first: URL, status: int, location: str) -> HttpRequest:
        try:
            target = parse_url(str(hop.url.join(URL(location))))
        except (ValueError, CallError) as error:
            raise CallError("bad_redirect", printable(f"{_named(hop)} was redirected badly. {error}")) from None
        moved = f"{_named(hop)} was redirected ({status}) to {shown(target)}."
        if not same_origin(target, first) and not host_matches(target, self._config.http.allow_hosts):
            fix = "To follow it, add that host to allow_hosts under [http] in perdure.toml."
            raise CallError("forbidden_host", f"{moved} {fix}")
        if hop.url.scheme == "https" and target.scheme == "http":
            raise CallError("bad_redirect", f"{moved} That would drop encryption.")
        if not same_origin(target, hop.url):
            hop = replace(hop, headers={n: value for n, value in hop.headers.items() if n in TRAVELLING_HEADERS})
        if hop.method in READS or (status in (307, 308) and hop.signature.idempotent):
            return replace(hop, url=target)
        if status == 303:
            return replace(hop, url=target, method="GET", body=None)
        # After 301 or 302 a browser would GET, and so report success for a write that may never have happened.
        raise CallError("bad_redirect", f"{moved} A write is not sent again: use that url, or accept {status}.")

    async def _send(self, hop: HttpRequest) -> Reply:
        write, headers = hop.method not in READS, dict(hop.headers)
        if hop.secret and host_matches(hop.url, hop.secret.hosts):
            headers[hop.secret.header.lower()] = hop.secret.value

        async def once(sent: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
            # aiohttp resends a PUT or a DELETE whose connection dropped, unless the error is no longer its own.
            try:
                return await send(sent)
            except aiohttp.ClientError as error:
                raise _cut_off(hop, error) from None

        try:
            async with self._session(write).request(
                hop.method,
                hop.url,
                headers=headers,
                data=hop.body,
                allow_redirects=False,
                middlewares=[once] if write else [],
            ) as response:
                return Reply(response, await self._read(hop, response))
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise _cut_off(hop, error) from None

    async def _read(self, hop: HttpRequest, response: aiohttp.ClientResponse) -> str:
        limit, body = self._config.http.max_response_bytes, bytearray()
        async for chunk in response.content.iter_chunked(2**16):
            body += chunk
            if len(body) > limit:
                fix = "Raise max_response_bytes under [http] in perdure.toml."
                message = f"The reply to {_named(hop)} is larger than {limit:,} bytes. {fix}"
                raise CallError("too_large", message, unknown=hop.method not in READS)
        try:
            return body.decode(response.charset or "utf-8", "replace").removeprefix("\ufeff")
        except LookupError:
            return body.decode("utf-8", "replace")

    def _session(self, write: bool) -> aiohttp.ClientSession:
        if write not in self._sessions:
            self._sessions[write] = aiohttp.ClientSession(
                # A write gets a new connection: a kept one that the server had closed would leave its outcome unknown.
                connector=aiohttp.TCPConnector(limit=0, force_close=write),
                cookie_jar=aiohttp.DummyCookieJar(),
                timeout=aiohttp.ClientTimeout(total=None, sock_connect=CONNECT_SECONDS),
            )
        return self._sessions[write]


def _result(hop: HttpRequest, reply: Reply) -> Any:
    status = reply.response.status
    succeeded = 200 <= status < 300
    if not succeeded and status not in hop.accept:
        raw = printable(reply.text)
        raise CallError(
            "http_status",
            printable(f"{_named(hop)} answered {status} {reply.response.reason or ''}".strip() + "."),
            retry=status in (408, 429) or status >= 500,
            retry_after=retry_after(reply.response.headers),
            unknown=status_leaves_open(status, hop.method not in READS),
            raw=raw,
        )
    try:
        output = hop.output if succeeded else None
        return {"status": status, "body": checked_result(hop.signature, _body(reply, output), output)}
    except CallError as error:
        message = printable(f"{_named(hop)} answered {status}. {error.message}")
        raise CallError(error.code, message, unknown=error.unknown, raw=printable(reply.text)) from None


def _body(reply: Reply, output: dict[str, Any] | None) -> Any:
    # A declared structure outranks the content type, which file hosts often give as plain text.
    if reply.response.content_type.endswith(("/json", "+json")) or (output and output.get("type") != "string"):
        try:
            return decode(reply.text.encode())
        except ValueError:
            pass
    return reply.text


def _cut_off(hop: HttpRequest, error: Exception) -> CallError:
    # The text of a response error repeats the whole url.
    cause = error.message if isinstance(error, aiohttp.ClientResponseError) else str(error)
    message = printable(f"{_named(hop)} failed: {type(error).__name__}: {cause}".replace(str(hop.url), shown(hop.url)))
    hopeless = isinstance(error, aiohttp.ClientConnectorCertificateError | aiohttp.InvalidURL)
    return CallError("http_failed", message, retry=not hopeless, unknown=not hopeless and not never_connected(error))


def _named(hop: HttpRequest) -> str:
    return f"{hop.method} {shown(hop.url)}"
