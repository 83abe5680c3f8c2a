"""One HTTP exchange with a model server, over pooled connections."""

import asyncio
import json
import time
from collections.abc import Iterator
from contextlib import aclosing, contextmanager
from typing import Any

import aiohttp
import httpx2
import openai

from perdure.core.plain import dump_plain, encode
from perdure.errors import CallError, PerdureError
from perdure.providers.clients import CONNECT_SECONDS, Clients
from perdure.providers.completion import Completion
from perdure.providers.endpoints import Endpoint
from perdure.providers.failures import Complaint, Unreachable, classify, redact
from perdure.providers.request import Json

MAX_EVENT_BYTES = 32 * 2**20
# A connection that drops this soon, without a byte, was closed already. A later drop may have been billed.
STALE_SECONDS = 1.0
MAX_RESENDS = 2
_DROPPED = (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError, aiohttp.ClientConnectionResetError)


class Connections:
    def __init__(self) -> None:
        self._clients = Clients()

    async def close(self) -> None:
        await self._clients.close()

    async def exchange(
        self, endpoint: Endpoint, body: Json, completion: Completion, *, total: float, silence: float
    ) -> None:
        """Fill `completion`, which keeps what arrived if this raises a Complaint or a CallError."""
        try:
            content = encode(body, dump_plain)
        except PerdureError as error:
            raise Unreachable("bad_request", f"The request for {endpoint.name} can't be sent. {error}") from None
        with _translated(endpoint):
            async with asyncio.timeout(total):
                response = await self._post(endpoint, "chat/completions", content, silence)
                async with aclosing(response):
                    await _read(response, completion)
        if completion.error and completion.finish_reason != "length":
            completion.adopt_rejected_call()
            if completion.error:
                raise Complaint(None, completion.error, response.headers)

    async def embed(self, endpoint: Endpoint, texts: list[str], seconds: float) -> list[list[float]]:
        """What the server gives for each text, in their order."""
        body = {**endpoint.settings.extra_body, "model": endpoint.model, "input": texts, "encoding_format": "float"}
        try:
            with _translated(endpoint):
                async with asyncio.timeout(seconds):
                    listed = await _listed(await self._post(endpoint, "embeddings", encode(body), None))
                return [one["embedding"] for one in sorted(listed, key=lambda one: one.get("index") or 0)]
        except Complaint as complaint:
            raise classify(complaint, endpoint) from None

    async def only_model(self, endpoint: Endpoint) -> str:
        try:
            with _translated(endpoint):
                async with asyncio.timeout(CONNECT_SECONDS):
                    response = await self._clients.get(endpoint).open(f"{endpoint.address}/models{endpoint.query}")
                    names = [str(model["id"]) for model in await _listed(response) or ()]
        except Complaint as complaint:
            if complaint.status not in (404, 405):
                raise classify(complaint, endpoint) from None
            names = []
        if len(names) != 1:
            listed = redact(", ".join(names[:8]), endpoint) or "no models"
            raise CallError(
                "unknown_model", f"Set PERDURE_MODEL to the model to use: {endpoint.address} lists {listed}."
            )
        return names[0]

    async def _post(self, endpoint: Endpoint, route: str, content: bytes, silence: float | None) -> httpx2.Response:
        """A pooled connection may be one that the server has just closed. llama.cpp does so after every stream."""
        client, began, resends = self._clients.get(endpoint), time.monotonic(), 0
        while True:
            try:
                return await client.open(endpoint.url(route), content, silence)
            except openai.APIConnectionError as error:
                cause = _root_cause(error)
                dropped = isinstance(cause, _DROPPED) and not isinstance(cause, aiohttp.ClientConnectorError)
                if not dropped or resends == MAX_RESENDS or time.monotonic() - began > STALE_SECONDS:
                    raise
                resends += 1


async def _listed(response: httpx2.Response) -> Any:
    async with aclosing(response):
        return json.loads(await response.aread())["data"]


async def _read(response: httpx2.Response, completion: Completion) -> None:
    if not response.headers.get("content-type", "").startswith("text/event-stream"):
        reply = json.loads(await response.aread())
        if not (reply.get("error") or reply.get("choices")):
            raise ValueError("it has no choices")
        completion.add(reply)
        completion.finish_reason = completion.finish_reason or "stop"
        return
    # Server-sent events are UTF-8, whatever the header says.
    response.encoding, done = "utf-8", False
    try:
        # Reading on past [DONE] to the end of the body lets the connection be used again.
        async with asyncio.timeout(None) as lingering:
            async for event in httpx2.EventSource(response, max_event_size=MAX_EVENT_BYTES):
                if event.data == "[DONE]":
                    done = True
                    lingering.reschedule(asyncio.get_running_loop().time() + 1)
                elif event.data and not done:
                    chunk = json.loads(event.data)
                    completion.add({"error": chunk} if event.event == "error" and "error" not in chunk else chunk)
    except TimeoutError, httpx2.TransportError:
        if not done:
            raise
    # Snowflake sends no finish reason. Usage and the end mark together show that nothing was lost.
    if done and completion.usage and not completion.finish_reason:
        completion.finish_reason = "stop"


@contextmanager
def _translated(endpoint: Endpoint) -> Iterator[None]:
    try:
        yield
    except openai.APIStatusError as error:
        raise Complaint(error.status_code, error.body, error.response.headers) from None
    except (openai.APIConnectionError, httpx2.HTTPError, aiohttp.ClientError, OSError) as error:
        raise _connection_failure(_root_cause(error), endpoint) from None
    except httpx2.InvalidURL:
        raise Unreachable("invalid_settings", f"The base URL of model '{endpoint.name}' is not valid.") from None
    except ValueError, TypeError, LookupError, AttributeError, RecursionError:
        message = f"{endpoint} sent something other than an OpenAI-style reply. Check the base URL (most end in /v1)."
        raise CallError("bad_reply", message, retry=True) from None


def _root_cause(error: BaseException) -> BaseException:
    # The openai client reports a dropped connection as a timeout, so look for aiohttp's own error.
    while not isinstance(error, aiohttp.ClientError | TimeoutError) and error.__cause__:
        error = error.__cause__
    return error


def _connection_failure(error: BaseException, endpoint: Endpoint) -> CallError:
    cause = redact(str(error), endpoint) or type(error).__name__
    if isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
        retry = not isinstance(error, aiohttp.ClientConnectorCertificateError)
        message = f"{endpoint} can't be reached: {cause}. Check the address, and that the server is running."
        return Unreachable("model_unavailable", message, retry=retry)
    if isinstance(error, TimeoutError):
        what = "went silent" if isinstance(error, aiohttp.ClientError) else "did not finish in time"
        return CallError("timeout", f"{endpoint} {what}. If it is only slow, raise the node's timeout.", retry=True)
    if isinstance(error, aiohttp.ClientPayloadError):
        return CallError("cut_off", f"{endpoint} dropped the connection in mid-answer.", retry=True)
    return CallError("model_unavailable", f"{endpoint} dropped the connection: {cause}.", retry=True)
