"""Server-sent events: a bounded number for each token, ended when the token is revoked or the server stops."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, suppress
from typing import Annotated, Any

from fastapi import Depends, Request
from sse_starlette import EventSourceResponse

from perdure.errors import PerdureError
from perdure.server.context import Identity, Site, not_signed_in
from perdure.server.problems import Failed, cause_of

RECHECK_SECONDS = 1.0
SEND_SECONDS = 60
Events = AsyncGenerator[dict[str, str], None]
EVENT_STREAM: dict[int | str, dict[str, Any]] = {200: {"content": {"text/event-stream": {}}}}


class Streams:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._open: Counter[str] = Counter()
        self._waits: set[asyncio.Timeout] = set()
        self._closing = False

    def check_room(self, caller: Identity) -> None:
        if self._open[caller.name] >= (most := self._site.client.config.server.streams):
            raise PerdureError("too_many_requests", f"A token can have {most} streams open at once.")

    def respond(self, caller: Identity, events: Events) -> EventSourceResponse:
        self.check_room(caller)
        return EventSourceResponse(self._watched(caller, events), sep="\n", send_timeout=SEND_SECONDS)

    def close(self) -> None:
        self._closing = True
        for wait in self._waits:
            wait.reschedule(0)

    async def _watched(self, caller: Identity, events: Events) -> AsyncIterator[dict[str, str]]:
        self._open[caller.name] += 1
        checked = time.monotonic()
        try:
            async with aclosing(events):
                while event := await self._next(events):
                    if time.monotonic() - checked > RECHECK_SECONDS:
                        if not await self._site.tokens.identify(caller.secret, caller.holder.kind):
                            raise not_signed_in()
                        checked = time.monotonic()
                    yield event
        except PerdureError as error:
            yield {"event": "failure", "data": Failed(error=cause_of(error, self._site.redactor)).model_dump_json()}
        finally:
            self._open[caller.name] -= 1

    async def _next(self, events: Events) -> dict[str, str] | None:
        with suppress(TimeoutError):
            async with asyncio.timeout(None) as wait:
                self._waits.add(wait)
                try:
                    return None if self._closing else await anext(events, None)
                finally:
                    self._waits.discard(wait)
        return None


async def _streams(request: Request) -> Streams:
    streams: Streams = request.app.state.streams
    return streams


Streaming = Annotated[Streams, Depends(_streams)]
