"""Writes what came of one attempt into the journal, and says what follows: an outcome, a question or another try."""

import random
import time
from contextlib import suppress
from typing import Any

from temporalio.service import RPCError

from perdure import wire
from perdure.activities import claims
from perdure.activities.services import Services
from perdure.core.effects import Call, Doubt, Failure, Outcome
from perdure.core.node import Retry
from perdure.core.resolve import Resolver
from perdure.core.signature import Signature
from perdure.errors import CallError
from perdure.store.journal import Entry, Page

MAX_RETRY_AFTER = 3600.0
DEFAULT_RETRY = Retry()
_SHOWN = ("tool", "args", "method", "url", "query", "json")


class TryAgain(Exception):
    def __init__(self, code: str, message: str, seconds: float) -> None:
        self.code, self.message, self.seconds = code, message, seconds


def backoff(retry: Retry, failures: int, jitter: float, at_least: float = 0) -> float:
    """`jitter` is a random number from 0 to 1."""
    grown = min(retry.delay * retry.backoff ** min(failures - 1, 100), retry.max_delay)
    return max(grown, at_least) + jitter * retry.jitter


def seconds_left(call: Call) -> float:
    return float("inf") if call.deadline is None else call.deadline - time.time()


class Recorder:
    def __init__(self, services: Services, resolver: Resolver, page: Page, call: Call, step: str, request: Any) -> None:
        self._services = services
        self._resolver = resolver
        self.page = page
        self._call = call
        self._step = step
        self._request = request

    async def succeeded(self, entry: Entry, data: Any, *, cached: bool = False) -> Outcome:
        value, stored = self._resolver.settle_unstored(data)
        return await self._save(Outcome(value=value, reused=cached, **_counts(entry)), stored)

    async def settled(self, data: Any) -> Outcome:
        """A person said that the write is done."""
        entry = await self.page.save(Outcome(value=await self._resolver.settle(data)), self._call.undoes)
        return claims.recorded(self.page, entry)

    async def failed(self, entry: Entry, error: CallError, signature: Signature) -> Outcome:
        """Raises TryAgain if the call gets another attempt."""
        failure = Failure(code=error.code, message=self._services.redactor.text(error.message))
        if error.unknown and not signature.repeatable:
            await self.page.doubt()
            message = f"The write {signature.name} may or may not have happened. {failure.message}"
            return await self.doubt(claims.Unsure(message, entry.generation), signature)
        entry.unsure |= error.unknown and entry.write
        if error.retry and signature.repeatable:
            await self._retry_if_allowed(entry, failure, error.retry_after or 0)
        if entry.unsure and signature.repeatable:
            failure.message += " The write may have happened; a retry repeats it under the same key."
        if error.raw:
            failure.raw = await self._resolver.settle(self._services.redactor.text(error.raw))
        if self._call.keep_failure:
            return await self._save(Outcome(error=failure, **_counts(entry)))
        entry.outcome = Outcome(error=failure, **_counts(entry))
        await self.page.fail(entry)
        if not signature.repeatable and (seen := await self.page.read()) is not None:
            await self._tell_if_late(seen)
        return claims.recorded(self.page, entry)

    async def doubt(self, unsure: claims.Unsure, signature: Signature | None) -> Outcome:
        shown = await self._resolver.settle({name: part for name, part in self._request.items() if name in _SHOWN})
        returns = signature.returns if signature else {}
        doubt = Doubt(message=unsure.message, request=shown, returns=returns, changed=unsure.changed)
        return Outcome(doubt=doubt, generation=unsure.generation)

    async def _retry_if_allowed(self, entry: Entry, failure: Failure, asked: float) -> None:
        retry = self._call.retry or DEFAULT_RETRY
        delay = backoff(retry, entry.failures + 1, random.random(), asked)
        if entry.failures + 1 >= retry.attempts or asked > MAX_RETRY_AFTER or delay >= seconds_left(self._call):
            return
        entry.failures += 1
        await self.page.fail(entry)
        about = {"kind": "retry", "step": self._step, "call": self._call.id, "attempt": entry.failures + entry.lost}
        self._services.reporter.note(
            self.page.run, about | {"code": failure.code, "text": failure.message, "delay": delay}
        )
        raise TryAgain(failure.code, failure.message, delay)

    async def _save(self, outcome: Outcome, stored: bytes | None = None) -> Outcome:
        entry = await self.page.save(outcome, self._call.undoes if outcome.value else None, stored)
        await self._tell_if_late(entry)
        return claims.recorded(self.page, entry)

    async def _tell_if_late(self, entry: Entry) -> None:
        """A person may be looking at a question that now has its answer."""
        if entry.unsure:
            with suppress(RPCError):
                handle = self._services.temporal.get_workflow_handle(self.page.run)
                await handle.signal(wire.LATE_RESULT, self._call.id)


def _counts(entry: Entry) -> dict[str, Any]:
    return {"usage": entry.outcome.usage, "attempts": entry.failures + entry.lost + 1}
