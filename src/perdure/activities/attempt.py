"""One attempt at a call: look in the journal, claim, act, and record before anyone is told."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import asdict
from functools import lru_cache
from typing import Any

from perdure import wire
from perdure.activities import claims
from perdure.activities.asking import ModelCall
from perdure.activities.recorder import DEFAULT_RETRY, Recorder, TryAgain, seconds_left
from perdure.activities.services import Services
from perdure.activities.standing import still_wanted
from perdure.activities.throttle import Throttle, Throttled
from perdure.core.durations import format_duration
from perdure.core.effects import Call, Failure, Outcome, call_key
from perdure.core.plain import decode, encode, to_plain
from perdure.core.run import failure_of
from perdure.core.signature import Signature
from perdure.core.usage import UNUSED, Usage
from perdure.core.values import fingerprint
from perdure.errors import CallError, PerdureError
from perdure.store import cache
from perdure.store.journal import Entry, Page
from perdure.tools.action import Action

TOOL_SECONDS = 60.0
LATE_SECONDS = 3600.0
"""How long a write that has timed out is still listened to."""
MAX_LOST = 10
_OVERDUE = "It did not finish within its deadline."


class NotQuick(Exception):
    """A write, which only a queued activity may make."""


class Attempt:
    def __init__(self, services: Services, run: str, job: wire.Job, call: Call) -> None:
        self._services = services
        self._run, self._job, self.call = run, job, call
        self._step = call.id if job.step is None else job.step
        self._database = services.database.patient()
        self._resolver = services.resolver(self._database, job.lineage)
        self._throttle = Throttle(self._database, services.queue, job.user, services.config.limits.user)
        self._claimed: Entry | None = None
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

    def usage(self) -> Usage:
        """What the call has used, for one that is stopped."""
        return UNUSED if self._claimed is None else self._claimed.outcome.usage

    async def run(self) -> Outcome:
        """Raises TryAgain when Temporal should schedule another attempt."""
        try:
            self._request = await self._resolver.resolve(self.call.request)
            self._open(self._request)
            if self.call.settle is not None:
                self._firm = True
                return await self._recorder.settled(await self._resolver.resolve(self.call.settle))
        except Exception as error:
            failure = failure_of(error)
            return Outcome(error=Failure(code=failure.code, message=self._services.redactor.text(failure.message)))
        try:
            action = await self._prepare()
        except PerdureError as error:
            return await self._unprepared(error)
        if action.signature.effect == "read":
            return await self._make(action)
        if self._job.offer is not None:
            raise NotQuick
        # Each write that is redone has an undo of its own, which is no repeat of the one before.
        subject = [self._job.lineage, self.call.salt if self.call.undoes else None]
        self._page.slot = fingerprint([*subject, "step", self.call.id])
        self._page.deed = fingerprint([*subject, "request", self._request])
        # A write waits for its limits before it claims: a claim that a crash leaves behind needs a person.
        async with self._room(action):
            self._firm = True
            return await self._make(action)

    def _open(self, subject: Any) -> None:
        job, call = self._job, self.call
        self._page = Page(
            self._database, job.lineage, call_key(job.lineage, call, subject), call.id, self._run, job.attempt
        )
        self._recorder = Recorder(self._services, self._resolver, self._page, call, self._step, self._request)

    def _room(self, action: Action) -> AbstractAsyncContextManager[None]:
        return self._throttle.room("tool", action.signature.name, self._services.config.limits.tools)

    async def _prepare(self) -> Action:
        services, kind = self._services, self.call.kind
        if kind == "model":
            endpoint = services.models.endpoint(self._request.get("model"))
            return _read("small" if endpoint is None else endpoint.model or endpoint.address, self._ask)
        if kind == "signatures":
            return _read("the list of tools", self._list_tools)
        if builtin := services.builtins.get(self._request["tool"] if kind == "tool" else kind):
            return builtin(self._request)
        action = await services.toolbox.prepare(kind, self._request)  # type: ignore[arg-type]
        if action.signature.approval and not self.call.approved:
            raise CallError("not_approved", f"{action.signature.name} needs an approval, and none stands before it.")
        return action

    async def _unprepared(self, error: PerdureError) -> Outcome:
        """What is recorded stands, even if the tool has since gone."""
        seen = await self._page.read()
        if seen is not None and seen.state == "done":
            return await claims.reused(self._page, seen)
        if seen is not None and seen.write and seen.state == "started" and self.call.again is None:
            return await self._recorder.doubt(claims.unknown(self._request.get("tool", self.call.kind), seen), None)

        async def refuse(key: str) -> None:
            raise error

        # Its attempts are counted apart, so that the row of the write itself stays as it is.
        self._open([self._request, "prepare"])
        return await self._make(_read("the tool", refuse))

    async def _make(self, action: Action) -> Outcome:
        entry = await claims.claim(self._page, self.call, action.signature)
        if isinstance(entry, Outcome):
            return entry
        if isinstance(entry, claims.Unsure):
            return await self._recorder.doubt(entry, action.signature)
        self._claimed = entry
        # After the claim, which is the last thing that can hold a write up. By now a person may have been asked about
        # it, or its run may be over.
        if entry.write and not await still_wanted(self._services.temporal):
            await self._page.fail(entry)
            raise TryAgain("given_up", "Temporal no longer waited for this attempt, so it made no write.", 0)
        if action.signature.repeatable:
            return await self._act(entry, action)
        # The write is never interrupted. If it outlasts its timeout, a person is asked while it goes on.
        seconds = self._seconds()
        writing: asyncio.Task[Outcome] = self._services.spawn(self._act(entry, action))
        if seconds > 0 and not (await asyncio.wait([writing], timeout=seconds))[0] and await self._page.doubt():
            silence = f"The write {action.signature.name} gave no answer within {format_duration(seconds)}."
            unsure = claims.Unsure(f"{silence} Its outcome is unknown.", entry.generation)
            return await self._recorder.doubt(unsure, action.signature)
        return await writing

    async def _act(self, entry: Entry, action: Action) -> Outcome:
        signature, max_age = action.signature, self.call.cache if action.signature.effect == "read" else None
        cache_key = fingerprint([self._services.queue, signature.name, self._request]) if max_age else ""
        began = False
        try:
            if self._stopped:
                raise asyncio.CancelledError
            if entry.lost >= MAX_LOST:
                raise CallError("worker_lost", f"Its worker was lost {entry.lost} times in mid-call.")
            if seconds_left(self.call) <= 0:
                raise CallError("deadline", _OVERDUE)
            hit = await cache.get(self._database, cache_key, max_age) if max_age and not self.call.salt else None
            began = True
            data = await self._traced(entry, action) if hit is None else decode(hit)
        except asyncio.CancelledError, Throttled:
            # A write that is cut off keeps its claim, which is what marks its outcome as unknown.
            if not (began and entry.write):
                await self._page.fail(entry)
            raise
        except CallError as error:
            self._firm = True
            return await self._recorder.failed(entry, error, signature)
        self._firm = True
        outcome = await self._recorder.succeeded(entry, data, cached=hit is not None)
        if max_age and hit is None:
            await cache.put(self._database, cache_key, encode(data), max_age, self._job.user)
        return outcome

    async def _traced(self, entry: Entry, action: Action) -> Any:
        signature, began = action.signature, time.monotonic()
        about = (self._run, self._job, self.call, self._step, entry.starts, signature.name, self._request)
        with self._services.tracing.call(*about) as span:
            try:
                data = await self._bounded(action, fingerprint([self._page.key, entry.generation]))
                self.took = time.monotonic() - began if signature.effect == "read" else None
                data = self._services.redactor.data(to_plain(data))
            except CallError, Throttled:
                raise
            except Exception as error:
                failure = failure_of(error)
                raise CallError(failure.code, failure.message, unknown=entry.write) from error
            finally:
                if (model := self._model) is not None:
                    span.model(model.reply, model.usage)
                    entry.outcome, entry.starts = Outcome(usage=entry.outcome.usage + model.usage), model.take
            span.result(data)
        return data

    def _seconds(self) -> float:
        return min(self.call.timeout or TOOL_SECONDS, seconds_left(self.call))

    async def _bounded(self, action: Action, key: str) -> Any:
        if self.call.kind == "model":
            return await self._within(seconds_left(self.call), action.run(key))
        if action.signature.effect == "write":
            return await self._within(
                self._seconds() + (0 if action.signature.idempotent else LATE_SECONDS), action.run(key)
            )
        async with self._room(action):
            return await self._within(self._seconds(), action.run(key))

    async def _within(self, seconds: float, work: Awaitable[Any]) -> Any:
        if seconds == float("inf"):
            return await work
        try:
            async with asyncio.timeout(seconds):
                return await work
        except TimeoutError:
            if seconds_left(self.call) <= 0:
                raise CallError("deadline", _OVERDUE, unknown=True) from None
            message = f"No answer came within {format_duration(seconds)}."
            raise CallError("timeout", message, retry=True, unknown=True) from None

    async def _ask(self, key: str) -> Any:
        entry, about = self._claimed, {"step": self._step, "call": self.call.id}
        assert entry is not None
        self._model = ModelCall(self._services, self._throttle, self._run, about, entry.starts)
        last = entry.failures + 1 >= (self.call.retry or DEFAULT_RETRY).attempts
        return await self._model.ask(self._request, self.call.timeout, last_attempt=last)

    async def _list_tools(self, key: str) -> Any:
        return [asdict(signature) for signature in await self._services.toolbox.signatures(self._request)]


def _read(name: str, run: Callable[[str], Awaitable[Any]]) -> Action:
    return Action(_read_signature(name), run)


@lru_cache
def _read_signature(name: str) -> Signature:
    return Signature(name, effect="read")
