"""An openai client for each server, over one pool of connections. What is the same in every request is made once."""

from base64 import b64encode
from collections.abc import AsyncIterator
from functools import lru_cache
from typing import Any

import httpx2
import openai

from perdure.errors import CallError
from perdure.providers.endpoints import Endpoint
from perdure.providers.failures import Unreachable

# A streamed token takes about 300 bytes, so this is several times the longest answer of any model.
MAX_REPLY_BYTES = 128 * 2**20
MAX_CONNECTIONS = 10_000

# The client adds these unless it is told not to. It also insists on a key, or on being told that there is none.
_UNSENT = dict.fromkeys(("X-Stainless-Retry-Count", "X-Stainless-Read-Timeout", "Authorization"), openai.omit)
# What is left out is made or copied anew for each request. The client sends no idempotency key.
_OPTIONS: openai.RequestOptions = {"max_retries": 0, "idempotency_key": "", "security": {}}
_VARIABLES = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}
_parsed = lru_cache(httpx2.URL)


class Clients:
    def __init__(self) -> None:
        self._pool: _Pool | None = None
        self._clients: dict[tuple[object, ...], tuple[openai.AsyncOpenAI, openai.RequestOptions]] = {}

    async def close(self) -> None:
        pool, self._pool, self._clients = self._pool, None, {}
        if pool:
            await pool.aclose()

    def get(self, endpoint: Endpoint) -> tuple[openai.AsyncOpenAI, openai.RequestOptions]:
        """The client, and the options that each of its requests needs."""
        identity = (endpoint.base_url, endpoint.key, endpoint.settings.api_version, endpoint.ambient)
        if identity not in self._clients:
            self._pool = self._pool or _Pool(
                limits=httpx2.Limits(max_connections=MAX_CONNECTIONS, keepalive_expiry=30),
                follow_redirects=False,
                event_hooks={"response": [_bound]},
            )
            # The real key goes in the headers. Without a placeholder the client would read OPENAI_API_KEY.
            client = _Client(api_key="-", base_url=endpoint.address, max_retries=0, http_client=self._pool)
            self._clients[identity] = client, {**_OPTIONS, "headers": client.headers(endpoint)}
        return self._clients[identity]


class _Client(openai.AsyncOpenAI):
    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        return {}

    def headers(self, endpoint: Endpoint) -> dict[str, str | openai.Omit]:
        # The client has headers from OPENAI_ORG_ID, OPENAI_CUSTOM_HEADERS and the like: they are for one server only.
        own = super().default_headers if endpoint.ambient else {}
        headers: dict[str, str | openai.Omit] = dict(_UNSENT)
        for name, text in own.items():
            if isinstance(text, str) and not name.startswith("X-Stainless"):
                headers[name.title()] = _header_text(name, text)
        agent = f"AsyncOpenAI/Python {openai.__version__}"
        headers |= {"Content-Type": "application/json", "Accept-Encoding": "identity", "User-Agent": agent}
        if endpoint.login:
            headers["Authorization"] = f"Basic {b64encode(endpoint.login.encode()).decode()}"
        if endpoint.key and endpoint.settings.api_version:
            headers["api-key"] = endpoint.key
        elif endpoint.key:
            headers["Authorization"] = f"Bearer {endpoint.key}"
        return headers


def _header_text(name: str, text: str) -> str:
    if not ((line := name + text.strip()).isascii() and line.isprintable()):
        source = _VARIABLES.get(name, "OPENAI_CUSTOM_HEADERS")
        raise Unreachable("invalid_settings", f"{source} holds characters that no header can. Copy it again.")
    return text.strip()


class _Pool(openai.DefaultAioHttpClient):
    def build_request(self, method: str, url: httpx2.URL | str, **given: Any) -> httpx2.Request:
        """With no defaults to merge in. aiohttp keeps the cookies, and adds the host and the length."""
        body = httpx2.ByteStream(given.get("content") or b"")
        timeouts = {"timeout": httpx2.Timeout(given["timeout"]).as_dict()}
        request = httpx2.Request(method, _parsed(str(url)), headers=given["headers"], stream=body, extensions=timeouts)
        request.read()
        return request


class _Bounded(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream) -> None:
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


async def _bound(response: httpx2.Response) -> None:
    """A hook, so that it also covers the error bodies that the openai client reads by itself."""
    if isinstance(response.stream, httpx2.AsyncByteStream):
        response.stream = _Bounded(response.stream)
