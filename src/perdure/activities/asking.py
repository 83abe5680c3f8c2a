"""One attempt at a model call: its streamed text, its usage and its place under the limits."""

from contextlib import AbstractAsyncContextManager
from typing import Any

from perdure.activities.services import Services
from perdure.activities.throttle import Throttle
from perdure.core.usage import UNUSED, Usage
from perdure.providers.models import ModelRequest, Reply


class ModelCall:
    """`take` numbers each time that the call's text starts over, so that a reader never joins two of them."""

    def __init__(self, services: Services, throttle: Throttle, run: str, about: dict[str, Any], take: int) -> None:
        self._services = services
        self._throttle = throttle
        self._run = run
        self._about = about
        self._note: dict[str, Any] | None = None
        self._notes = 0
        self._quiet = False
        self.take = take
        self.usage = UNUSED
        self.reply: Reply | None = None

    async def ask(self, request: dict[str, Any], timeout: float | None, *, last_attempt: bool) -> Any:
        asked = ModelRequest(**request)
        self._quiet = asked.quiet
        self.reply = reply = await self._services.models.ask(asked, self, timeout=timeout, last_attempt=last_attempt)
        # Readers get the rest of a finished answer from the step's result, so a quick one is not written at all.
        if self._note is not None and self._notes == 1 and not reply.calls and request.get("schema") is None:
            self._services.reporter.drop_unsent(self._note)
        return reply.result_for(request)

    def text(self, delta: str) -> None:
        if self._quiet:
            return
        if self._note is not None and self._services.reporter.is_unsent(self._note):
            self._note["text"] += delta
            return
        self._note = {"kind": "text", **self._about, "attempt": self.take, "text": delta}
        self._notes += 1
        self._services.reporter.note(self._run, self._note)

    def restart(self) -> None:
        self._note = None
        self.take += 1

    def used(self, usage: Usage) -> None:
        self.usage += usage

    def slot(self, model_name: str) -> AbstractAsyncContextManager[None]:
        return self._throttle.room("model", model_name, self._services.config.limits.models)
