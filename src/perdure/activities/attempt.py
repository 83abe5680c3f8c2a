"""One attempt at a call: look in the journal, claim, act, and record before anyone is told."""

import asyncio
import logging
import random
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from temporalio.service import RPCError

from perdure import wire
from perdure.activities import claims
from perdure.activities.asking import ModelCall
from perdure.activities.services import Services
from perdure.activities.throttle import Throttle, Throttled
from perdure.core.durations import format_duration
from perdure.core.effects import Call, Doubt, Failure, Outcome, call_key
from perdure.core.node import Retry
from perdure.core.plain import decode, encode, to_plain
from perdure.core.run import failure_of
from perdure.core.signature import Signature
from perdure.core.usage import Usage
from perdure.core.values import fingerprint
from perdure.errors import CallError, PerdureError
from perdure.providers.endpoints import resolve
from perdure.store import cache
from perdure.store.journal import Entry, Page
from perdure.tools.action import Action

logger = logging.getLogger("perdure")

TOOL_SECONDS = 60.0
LATE_SECONDS = 3600.0
"""How long a write that has timed out is still listened to."""
MAX_RETRY_AFTER = 3600.0
MAX_LOST = 10
_RETRY = Retry()


class TryAgain(Exception):
    def __init__(self, code: str, message: str, seconds: float) -> None:
        self.code, self.message, self.seconds = code, message, seconds


class NotQuick(Exception):
    """A write, which only a queued activity may make."""


def backoff(retry: Retry, failures: int, jitter: float) -> float:
    """`jitter` is a random number from 0 to 1."""
    return min(retry.delay * retry.backoff ** min(failures - 1, 100), retry.max_delay) + jitter * retry.jitter


class Attempt:
    def __init__(self, services: Services, run: str, job: wire.Job, call: Call) -> None:
        self._services = services
        self._run, self._job, self.call = run, job, call
        self._step = call.id if job.step is None else job.step
        self._database = services.database.patient()
        self._resolver = services.resolver(self._database, job.lineage)
        self._throttle = Throttle(self._database, services.queue, job.user, services.config.limits.user)
        self._retry = call.retry or _RETRY
        self._model: ModelCall | None = None
        self._firm = False
        """A write is under way, or a result is in hand: stopping now would lose it."""
        self._stopped = False
        self.took: float | None = None
        """The seconds that a read needed to succeed."""

    def stop(self, task: asyncio.Task[Outcome]) -> None:
        if not self._stopped and not self._firm:
            task.cancel()
        self._stopped = True

    async def run(self) -> Outcome:
        """Raises TryAgain when Temporal should schedule another attempt."""
        try:
            self._request = await self._resolver.resolve(self.call.request)
            self._page = self._page_for("")
            if self.call.settle is not None:
                self._firm = True
                return await self._record(Outcome(value=await self._resolver.evaluate(self.call.settle)))
        except Exception as error:
            return Outcome(error=self._redacted(failure_of(error)))
        try:
            action = await self._prepare()
        except CallError as error:
            return await self._unprepared(error)
        if action.signature.effect == "read":
            return await self._make(action)
        if self._job.patience is not None:
            raise NotQuick
        self._page.slot = fingerprint([self._job.lineage, self.call.id])
        # A write waits for its limits before it claims: a claim that a crash leaves behind needs a person.
        async with self._room(action):
            self._firm = True
            return await self._make(action)

    def _page_for(self, purpose: str) -> Page:
        key = call_key(self._job.lineage, self.call, [self._request, purpose] if purpose else self._request)
        return Page(self._database, self._job.lineage, key, self.call.id, self._run, self._job.attempt)

    def _room(self, action: Action) -> Any:
        return self._throttle.room("tool", action.signature.name, self._services.config.limits.tools)

    async def _prepare(self) -> Action:
        toolbox, kind = self._services.toolbox, self.call.kind
        if kind == "model":
            return _read(self._model_name(), self._ask)
        if kind == "signatures":
            return _read("the list of tools", self._list_tools)
        action = await toolbox.prepare(kind, self._request)  # type: ignore[arg-type]
        if action.signature.approval and not self.call.approved:
            raise CallError("not_approved", f"{action.signature.name} needs an approval, and none stands before it.")
        return action

    async def _unprepared(self, error: CallError) -> Outcome:
        """What is recorded stands, even if the tool has since gone."""
        seen = await self._page.read()
        if seen is not None and seen.state == "done":
            return claims.recorded(self._page, seen)
        if seen is not None and seen.write and seen.state == "started" and self.call.again is None:
            return await self._doubt(claims.unknown(self._request.get("tool", "http"), seen), None)

        async def refuse(key: str) -> None:
            raise error

        # Its attempts are counted apart, so that the row of the write itself stays as it is.
        self._page = self._page_for("prepare")
        return await self._make(_read("the tool", refuse))

    async def _make(self, action: Action) -> Outcome:
        entry = await claims.claim(self._page, self.call, action.signature)
        if isinstance(entry, Outcome):
            return entry
        if isinstance(entry, claims.Unsure):
            return await self._doubt(entry, action)
        self._entry = entry
        try:
            if self._stopped:
                raise asyncio.CancelledError
            if entry.lost >= MAX_LOST:
                raise CallError("worker_lost", f"Its worker was lost {entry.lost} times in mid-call.")
            if self._remaining() <= 0:
                raise CallError("deadline", "It did not finish within its deadline.")
            if action.signature.repeatable:
                return await self._act(action)
        except (asyncio.CancelledError, Throttled):
            await self._page.fail(self._spent())
            raise
        except CallError as error:
            return await self._failed(error, action)
        return await self._write_once(action)

    def _remaining(self) -> float:
        return float("inf") if self.call.deadline is None else self.call.deadline - time.time()

    def _seconds(self) -> float:
        return min(self.call.timeout or TOOL_SECONDS, self._remaining())

    async def _act(self, action: Action) -> Outcome:
        cache_key = (
            fingerprint([self._services.queue, action.signature.name, self._request])
            if self.call.cache and action.signature.effect == "read"
            else None
        )
        if (
            cache_key
            and not self.call.salt
            and (hit := await cache.get(self._database, cache_key, self.call.cache or 0))
        ):
            return await self._record(Outcome(value=await self._resolver.settle(decode(hit)), reused=True))
        about = (self._run, self._job, self.call, self._step, self._entry.starts)
        with self._services.tracing.call(*about, action.signature.name, self._request) as span:
            try:
                began = time.monotonic()
                data = await self._bounded(action)
                self.took = time.monotonic() - began if action.signature.effect == "read" else None
                self._firm = True
                data = self._services.redactor.data(to_plain(data))
            except (CallError, Throttled):
                raise
            except Exception as error:
                failure = failure_of(error)
                raise CallError(failure.code, failure.message, unknown=action.signature.effect == "write") from error
            finally:
                if self._model is not None:
                    span.model(self._model.reply, self._model.usage)
            span.result(data)
        outcome = await self._record(Outcome(value=await self._resolver.settle(data), **self._counts()))
        if cache_key:
            await cache.put(self._database, cache_key, encode(data), self.call.cache or 0)
        return outcome

    async def _bounded(self, action: Action) -> Any:
        key = fingerprint([self._page.key, self._entry.generation])
        if self.call.kind == "model":
            return await self._within(self._remaining(), action.run(key))
        if action.signature.effect == "write":
            return await self._within(
                self._seconds() + LATE_SECONDS * (not action.signature.idempotent), action.run(key)
            )
        async with self._room(action):
            return await self._within(self._seconds(), action.run(key))

    async def _within(self, seconds: float, work: Awaitable[Any]) -> Any:
        try:
            async with asyncio.timeout(None if seconds == float("inf") else seconds):
                return await work
        except TimeoutError:
            if self._remaining() <= 0:
                raise CallError("deadline", "It did not finish within its deadline.", unknown=True) from None
            raise CallError(
                "timeout", f"No answer came within {format_duration(seconds)}.", retry=True, unknown=True
            ) from None

    async def _write_once(self, action: Action) -> Outcome:
        """The write is never interrupted. If it outlasts its timeout, a person is asked while it goes on."""

        async def write() -> Outcome:
            try:
                return await self._act(action)
            except CallError as error:
                return await self._failed(error, action)

        seconds = self._seconds()
        writing: asyncio.Task[Outcome] = self._services.spawn(write())
        if not (await asyncio.wait([writing], timeout=seconds))[0] and await self._page.doubt():
            message = f"The write {action.signature.name} gave no answer within {format_duration(seconds)}."
            return await self._doubt(
                claims.Unsure(f"{message} Its outcome is unknown.", self._entry.generation), action
            )
        return await writing

    async def _ask(self, key: str) -> Any:
        about = {"step": self._step, "call": self.call.id}
        self._model = ModelCall(self._services, self._throttle, self._run, about, self._entry.starts)
        last = self._entry.failures + 1 >= self._retry.attempts
        return await self._model.ask(self._request, self.call.timeout, last_attempt=last)

    async def _list_tools(self, key: str) -> Any:
        return [asdict(signature) for signature in await self._services.toolbox.signatures(self._request)]

    def _model_name(self) -> str:
        try:
            endpoint = resolve(self._services.config, self._request.get("model"))
        except PerdureError as error:
            raise CallError(error.code, error.message) from None
        return "small" if endpoint is None else endpoint.model or endpoint.address

    def _counts(self) -> dict[str, Any]:
        usage = self._entry.outcome.usage + (self._model.usage if self._model else Usage())
        return {"usage": usage, "attempts": self._entry.failures + self._entry.lost + 1}

    def _spent(self, error: Failure | None = None) -> Entry:
        entry = self._entry
        entry.outcome = Outcome(error=error, **self._counts())
        entry.starts = self._model.take if self._model else entry.starts
        self._model = None
        return entry

    def usage(self) -> Usage:
        """What the call has used, for one that is stopped."""
        return self._entry.outcome.usage if hasattr(self, "_entry") else Usage()

    async def _failed(self, error: CallError, action: Action) -> Outcome:
        self._firm = True
        signature, entry = action.signature, self._entry
        failure = self._redacted(Failure(code=error.code, message=error.message))
        if error.unknown and not signature.repeatable:
            await self._page.doubt()
            message = f"The write {signature.name} may or may not have happened. {failure.message}"
            return await self._doubt(claims.Unsure(message, entry.generation), action)
        entry.unsure |= error.unknown and entry.write
        delay = (
            max(backoff(self._retry, entry.failures + 1, 0), error.retry_after or 0)
            + random.random() * self._retry.jitter
        )
        patient = (error.retry_after or 0) <= MAX_RETRY_AFTER and delay < self._remaining()
        if error.retry and signature.repeatable and patient and entry.failures + 1 < self._retry.attempts:
            self._spent().failures += 1
            await self._page.fail(entry)
            facts = {
                "attempt": entry.failures + entry.lost,
                "code": failure.code,
                "text": failure.message,
                "delay": delay,
            }
            self._services.reporter.note(
                self._run, {"kind": "retry", "step": self._step, "call": self.call.id, **facts}
            )
            raise TryAgain(failure.code, failure.message, delay)
        if entry.unsure and signature.repeatable:
            failure.message += " The write may have happened; a retry repeats it under the same key."
        if error.raw:
            failure.raw = await self._resolver.settle(self._services.redactor.text(error.raw))
        if self.call.keep_failure:
            return await self._record(Outcome(error=failure, **self._counts()))
        await self._page.fail(self._spent(failure))
        if not signature.repeatable and (seen := await self._page.read()) is not None:
            await self._tell_if_late(seen)
        return claims.recorded(self._page, entry)

    async def _record(self, outcome: Outcome) -> Outcome:
        entry = await self._page.save(outcome, self.call.undoes if outcome.value else None)
        if self.call.settle is None:
            await self._tell_if_late(entry)
        return claims.recorded(self._page, entry)

    async def _tell_if_late(self, entry: Entry) -> None:
        """A person may be looking at a question that now has its answer."""
        if entry.unsure:
            with suppress(RPCError):
                await self._services.temporal.get_workflow_handle(self._run).signal(wire.LATE_RESULT, self.call.id)

    async def _doubt(self, unsure: claims.Unsure, action: Action | None) -> Outcome:
        shown = {
            name: part
            for name, part in self._request.items()
            if name in ("tool", "args", "method", "url", "query", "json")
        }
        returns = action.signature.returns if action else {}
        doubt = Doubt(
            message=unsure.message, request=await self._resolver.settle(shown), returns=returns, changed=unsure.changed
        )
        return Outcome(doubt=doubt, generation=unsure.generation)

    def _redacted(self, failure: Failure) -> Failure:
        return Failure(code=failure.code, message=self._services.redactor.text(failure.message))


def _read(name: str, run: Callable[[str], Awaitable[Any]]) -> Action:
    return Action(Signature(name, effect="read"), run)
