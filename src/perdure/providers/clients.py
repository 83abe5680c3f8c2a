"""An openai client for each server, over one pool of connections. What is the same in every request is made once."""

from base64 import b64encode
from collections.abc import AsyncIterator, Awaitable
from functools import lru_cache
from typing import Any

import httpx2
import openai
from openai._models import FinalRequestOptions

from perdure.errors import CallError
from perdure.providers.endpoints import Endpoint
from perdure.providers.failures import Unreachable

# A streamed token takes about 300 bytes, so this is several times the longest answer of any model.
MAX_REPLY_BYTES = 128 * 2**20
MAX_CONNECTIONS = 10_000
CONNECT_SECONDS = 10.0

_VARIABLES = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}
_BLANK = FinalRequestOptions.construct(method="post", url="", max_retries=0, idempotency_key="", security={})
_parsed = lru_cache(httpx2.URL)


class Clients:
    def __init__(self) -> None:
        self._pool: _Pool | None = None
        self._clients: dict[tuple[object, ...], Client] = {}

    async def close(self) -> None:
        pool, self._pool, self._clients = self._pool, None, {}
        if pool:
            await pool.aclose()

    def get(self, endpoint: Endpoint) -> Client:
        identity = (endpoint.base_url, endpoint.key, endpoint.settings.api_version, endpoint.ambient)
        if identity not in self._clients:
            self._pool = self._pool or _Pool(limits=httpx2.Limits(max_connections=MAX_CONNECTIONS, keepalive_expiry=30))
            # The real key goes in the headers. Without a placeholder the client would read OPENAI_API_KEY.
            client = Client(api_key="-", base_url=endpoint.address, max_retries=0, http_client=self._pool)
            client.sent_headers = httpx2.Headers(_headers(endpoint, client))
            self._clients[identity] = client
        return self._clients[identity]


class Client(openai.AsyncOpenAI):
    sent_headers: httpx2.Headers

    def open(self, url: str, content: bytes | None = None, silence: float | None = None) -> Awaitable[httpx2.Response]:
        """A POST if there is content. The caller reads the response, and closes it."""
        given = {"method": "get" if content is None else "post", "url": url, "content": content, "timeout": silence}
        return self.request(httpx2.Response, _BLANK.model_copy(update=given), stream=True)

    def _build_request(self, options: Any, *, retries_taken: int = 0) -> httpx2.Request:
        """With no defaults to merge in. aiohttp keeps the cookies, and adds the host and the length."""
        request = httpx2.Request(
            options.method,
            _parsed(options.url),
            stream=httpx2.ByteStream(options.content or b""),
            extensions={"timeout": {"connect": CONNECT_SECONDS, "read": options.timeout}},
        )
        request.headers = self.sent_headers
        request.read()
        return request

    # These steps fetch and renew a login, and ours is in the headers.

    custom_auth = None

    async def _prepare_options(self, options: FinalRequestOptions) -> FinalRequestOptions:
        return options

    async def _prepare_request(self, request: httpx2.Request) -> None:
        pass

    async def _send_request(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        return await self._client.send(request)


def _headers(endpoint: Endpoint, client: openai.AsyncOpenAI) -> dict[str, str]:
    # The client has headers from OPENAI_ORG_ID, OPENAI_CUSTOM_HEADERS and the like: they are for one server only.
    own = client.default_headers if endpoint.ambient else {}
    headers = {
        name.title(): _header_text(name, text)
        for name, text in own.items()
        if isinstance(text, str) and not name.startswith("X-Stainless")
    }
    agent = f"AsyncOpenAI/Python {openai.__version__}"
    headers |= {"Content-Type": "application/json", "Accept-Encoding": "identity", "User-Agent": agent}
    if endpoint.login:
        headers["Authorization"] = f"Basic {b64encode(endpoint.login.encode()).decode()}"
    if endpoint.key and endpoint.settings.api_version:
        headers["Api-Key"] = endpoint.key
    elif endpoint.key:
        headers["Authorization"] = f"Bearer {endpoint.key}"
    return headers


def _header_text(name: str, text: str) -> str:
    if not ((line := name + text.strip()).isascii() and line.isprintable()):
        source = _VARIABLES.get(name, "OPENAI_CUSTOM_HEADERS")
        raise Unreachable("invalid_settings", f"{source} holds characters that no header can. Copy it again.")
    return text.strip()


class _Pool(openai.DefaultAioHttpClient):
    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        """Follows no redirect. The bound also covers the error bodies that the openai client reads by itself."""
        response = await self._transport_for_url(request.url).handle_async_request(request)
        response.request, response.stream = request, _Bounded(response.stream)
        return response


class _Bounded(httpx2.AsyncByteStream):
    def __init__(self, stream: Any) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            size += len(chunk)
            if size > MAX_REPLY_BYTES:
                raise CallError("too_large", f"The model's reply passed {MAX_REPLY_BYTES >> 20} MiB. Set max_tokens.")
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()
