"""A real OpenAI-compatible server on loopback that says what a test tells it to."""

import argparse
import asyncio
import inspect
import json
import socket
import threading
import time
from collections import deque
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from itertools import count
from typing import Any, Self

from aiohttp import web

from perdure.core.plain import decode
from perdure.providers.request import Json
from perdure.testing.model_replies import Fail, Raw, Say, Scripted, echo, events, whole

MODEL = "scripted"
_EVENT_STREAM = {"Content-Type": "text/event-stream"}
_MAX_REQUEST_BYTES = 128 * 2**20


class Received(dict[str, Any]):
    """A request's body, with its `headers`, `path`, client `port` and `time` of arrival by `time.monotonic()`."""

    headers: Mapping[str, str]
    path: str
    port: int
    time: float


class ScriptedModel:
    """Serves from its own thread inside a `with` block.

    Replies come from the queue that `script` fills, and then from `respond`. A plain `respond` runs on the server's
    loop and must not block: give a reply a `delay`, or make it async. If it raises, so does the `with` block.
    `disconnects` holds the `time.monotonic()` of each hang-up by a client in mid-reply.
    """

    def __init__(self, *replies: Scripted, port: int = 0, record: bool = True) -> None:
        self.respond: Callable[[Json], Scripted | Awaitable[Scripted]] = echo
        self.requests: list[Received] = []
        self.disconnects: list[float] = []
        self.models = [MODEL]
        self._queue = deque(replies)
        self._port = port
        self._record = record
        self._numbers = count(1)
        self._fault: Exception | None = None

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self._port}/v1"

    @property
    def env(self) -> dict[str, str]:
        """The variables that make this the default model."""
        return {"OPENAI_BASE_URL": self.url, "OPENAI_API_KEY": "scripted-key", "PERDURE_MODEL": MODEL}

    def script(self, *replies: Scripted) -> None:
        self._queue.extend(replies)

    def __enter__(self) -> Self:
        # Listening before the thread starts means that no early client is refused.
        listener = socket.create_server(("127.0.0.1", self._port), backlog=4096)
        self._port = listener.getsockname()[1]
        self._loop = asyncio.new_event_loop()
        self._stop = asyncio.Event()
        self._thread = threading.Thread(target=self._run, args=(listener,), name="scripted-model", daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *raised: object) -> None:
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()
        if self._fault:
            raise self._fault

    def _run(self, listener: socket.socket) -> None:
        with listener, asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve(listener))

    async def _serve(self, listener: socket.socket) -> None:
        runner = web.ServerRunner(
            web.Server(self._handle, handler_cancellation=True, access_log=None), shutdown_timeout=0.01
        )
        await runner.setup()
        await web.SockSite(runner, listener, backlog=4096).start()
        await self._stop.wait()
        await runner.cleanup()

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        if request.path.endswith("/models"):
            return web.json_response({"object": "list", "data": [{"id": m, "object": "model"} for m in self.models]})
        if not request.path.endswith("/chat/completions"):
            return _failure(Fail(404, f"Nothing is served at {request.path}."))
        written = await request.clone(client_max_size=_MAX_REQUEST_BYTES).read()
        try:
            body = Received(decode(written))
        except ValueError, TypeError:
            return _failure(Fail(400, "The body is not a JSON object."))
        if self._record:
            body.headers, body.path, body.time = request.headers, request.path_qs, time.monotonic()
            body.port = (request.get_extra_info("peername") or ("", 0))[1]
            self.requests.append(body)
        try:
            reply = self._queue.popleft() if self._queue else self.respond(body)
            return await self._send(request, body, await reply if inspect.isawaitable(reply) else reply, len(written))
        except asyncio.CancelledError, ConnectionResetError:
            if not self._stop.is_set():
                self.disconnects.append(time.monotonic())
            raise asyncio.CancelledError from None
        except Exception as error:
            self._fault = self._fault or error
            return _failure(Fail(400, f"The script raised {error!r}"))

    async def _send(self, request: web.BaseRequest, body: Json, reply: Scripted, size: int) -> web.StreamResponse:
        if isinstance(reply, bytes):
            reply = Raw(reply, "text/event-stream" if reply.startswith((b"data:", b":")) else "application/json")
        if isinstance(reply, Raw):
            return web.Response(body=reply.body, status=reply.status, headers={"Content-Type": reply.content_type})
        if not isinstance(reply, Say | Fail):
            reply = Say(reply if isinstance(reply, str) else json.dumps(reply))
        if reply.delay:
            await asyncio.sleep(reply.delay)
        if isinstance(reply, Fail):
            return _failure(reply)
        completion = whole(reply, body, next(self._numbers), size)
        if body.get("stream"):
            headers, parts = _EVENT_STREAM, events(completion, split=self._record, cut=reply.cut)
        else:
            encoded = json.dumps(completion).encode()
            headers, parts = {"Content-Type": "application/json"}, [encoded[:-1] if reply.cut else encoded]
        if not (reply.chunk_delay or reply.cut):
            return web.Response(body=b"".join(parts), headers=headers)
        response = web.StreamResponse(headers=headers)
        await response.prepare(request)
        for index, part in enumerate(parts):
            await asyncio.sleep(reply.chunk_delay if index else 0)
            await response.write(part)
        if reply.cut and request.transport:
            request.transport.close()
        return response


def _failure(fail: Fail) -> web.Response:
    error = {"message": fail.message, "type": fail.code, "code": fail.code}
    return web.json_response({"error": error}, status=fail.status, headers=fail.headers)


def main() -> None:
    parser = argparse.ArgumentParser(description="Serve a model that echoes the last message, for benchmarks.")
    parser.add_argument("port", type=int, help="0 takes a free one")
    parser.add_argument("--delay", type=float, default=0.0, metavar="SECONDS", help="wait before each answer")
    options = parser.parse_args()
    try:
        with ScriptedModel(port=options.port, record=False) as model, suppress(KeyboardInterrupt):
            model.respond = lambda body: Say(echo(body), delay=options.delay)
            print(model.url, flush=True)
            threading.Event().wait()
    except (OSError, OverflowError) as error:
        parser.error(f"can't listen on port {options.port}: {error}")


if __name__ == "__main__":
    main()
