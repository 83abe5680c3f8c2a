"""Server-sent events: a bounded number for each token, ended when the token is revoked or the server stops."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import suppress
from typing import Annotated, Any

from fastapi import Depends, Request
from sse_starlette import EventSourceResponse

from perdure.errors import PerdureError
from perdure.server.context import Identity, Site, not_signed_in
from perdure.server.problems import Failed, cause_of
from perdure.store.database import StoreUnavailable

RECHECK_SECONDS = 2.0
SEND_SECONDS = 60
Events = AsyncGenerator[dict[str, str]]
EVENT_STREAM: dict[int | str, dict[str, Any]] = {200: {"content": {"text/event-stream": {}}}}


class Streams:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._open: Counter[str] = Counter()
        self._closing: asyncio.Future[Any] = asyncio.get_running_loop().create_future()

    def check_room(self, caller: Identity) -> None:
        if self._open[caller.name] >= (most := self._site.client.config.server.streams):
            raise PerdureError("too_many_requests", f"A token can have {most} streams open at once.")

    def respond(self, caller: Identity, events: Events) -> EventSourceResponse:
        self.check_room(caller)
        return EventSourceResponse(self._watched(caller, events), sep="\n", send_timeout=SEND_SECONDS)

    def close(self) -> None:
        self._closing.set_result(None)

    async def _watched(self, caller: Identity, events: Events) -> AsyncIterator[dict[str, str]]:
        self._open[caller.name] += 1
        coming = asyncio.ensure_future(anext(events, None))
        checked = time.monotonic()
        try:
            while not self._closing.done():
                await asyncio.wait(
                    [coming, self._closing], timeout=RECHECK_SECONDS, return_when=asyncio.FIRST_COMPLETED
                )
                if time.monotonic() - checked >= RECHECK_SECONDS:
                    await self._check_token(caller)
                    checked = time.monotonic()
                if coming.done():
                    if (event := coming.result()) is None:
                        return
                    yield event
                    coming = asyncio.ensure_future(anext(events, None))
        except PerdureError as error:
            yield {"event": "failure", "data": Failed(error=cause_of(error, self._site.redactor)).model_dump_json()}
        finally:
            self._open[caller.name] -= 1
            coming.cancel()

    async def _check_token(self, caller: Identity) -> None:
        """A stream waits out an outage, in which it has nothing new to give away."""
        with suppress(StoreUnavailable):
            if not await self._site.tokens.identify(caller.secret, caller.holder.kind):
                raise not_signed_in()


async def _streams(request: Request) -> Streams:
    streams: Streams = request.app.state.streams
    return streams


Streaming = Annotated[Streams, Depends(_streams)]
