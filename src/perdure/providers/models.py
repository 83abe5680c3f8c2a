"""Asks a project's models. One `ask` is one attempt: it never waits to try again."""

from collections import defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import lru_cache, partial

from perdure.config import Config
from perdure.errors import CallError
from perdure.providers.attempt import Attempt
from perdure.providers.connections import Connections
from perdure.providers.endpoints import HOW_TO_CONFIGURE, Endpoint, chain, local_endpoint, resolve
from perdure.providers.failures import Unreachable
from perdure.providers.request import ModelRequest, Reply, ToolCall, Watcher

__all__ = ["ModelRequest", "Models", "Reply", "ToolCall", "Watcher"]


class Models:
    """`local` starts the small local model if need be, and gives its base URL."""

    def __init__(self, config: Config, local: Callable[[], Awaitable[str]] | None = None) -> None:
        self._config = config
        self.endpoint = lru_cache(partial(resolve, config))
        """For a name, a model id or the default. None means the small local model."""
        self._local = local
        self._local_url: str | None = None
        self._connections = Connections()
        self._only_models: dict[str, str] = {}
        self._refused: defaultdict[tuple[str, str], set[str]] = defaultdict(set)

    async def close(self) -> None:
        await self._connections.close()

    async def ask(
        self, request: ModelRequest, watcher: Watcher, *, timeout: float | None = None, last_attempt: bool = False
    ) -> Reply:
        """Raises CallError. Each model of a fallback chain has `timeout` seconds, its repairs included."""
        failures: list[CallError] = []
        for name in chain(self._config, request.model):
            if failures:
                watcher.restart()
            try:
                return await self._ask_one(name, request, watcher, timeout)
            except CallError as error:
                failures.append(error)
                first = failures[0]
                if first.retry and not last_attempt and not isinstance(first, Unreachable):
                    break
        if len(failures) == 1:
            raise failures[0]
        # The call is worth another attempt if any one of its models is.
        chief = next((failure for failure in failures if failure.retry), failures[0])
        message = " Then its fallback failed. ".join(failure.message for failure in failures)
        raw = chief.raw or next((failure.raw for failure in failures if failure.raw), None)
        raise CallError(chief.code, message, retry=chief.retry, retry_after=chief.retry_after, raw=raw)

    async def _ask_one(self, name: str | None, request: ModelRequest, watcher: Watcher, timeout: float | None) -> Reply:
        endpoint = await self._endpoint(name)
        refused = self._refused[endpoint.address, endpoint.model]
        try:
            return await Attempt(self._connections, endpoint, request, watcher, refused, timeout).run()
        except CallError as error:
            if error.code in ("model_unavailable", "unknown_model", "bad_reply"):
                # The server may have come back on another port, or with another model.
                self._only_models.pop(endpoint.address, None)
                if endpoint.local:
                    self._local_url = None
            raise

    async def _endpoint(self, name: str | None) -> Endpoint:
        endpoint = self.endpoint(name)
        if endpoint is None:
            if self._local is None:
                raise CallError("no_model", f"No model is configured. {HOW_TO_CONFIGURE}")
            self._local_url = self._local_url or await self._local()
            return local_endpoint(self._local_url)
        if endpoint.model:
            return endpoint
        if endpoint.address not in self._only_models:
            self._only_models[endpoint.address] = await self._connections.only_model(endpoint)
        return replace(endpoint, model=self._only_models[endpoint.address])
