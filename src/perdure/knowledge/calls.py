"""The calls that runs make to knowledge bases. It imports the libraries of the extra only when one is made."""

import asyncio
from collections.abc import Awaitable, Callable
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from perdure.config import Config
from perdure.core.signature import Signature
from perdure.errors import CallError, PerdureError
from perdure.knowledge.query import Query
from perdure.store.database import Database, StoreUnavailable
from perdure.tools.action import Action

if TYPE_CHECKING:
    from perdure.knowledge.library import Library

RETRIEVE = "retrieve"
INGEST = "perdure.knowledge.ingest"

_EXTRA = ("numpy", "onnxruntime", "tokenizers", "huggingface_hub", "Stemmer", "py3langid", "pypdfium2", "docx")


def require_extra() -> None:
    if missing := [name for name in (*_EXTRA, "selectolax") if find_spec(name) is None]:
        message = f"Knowledge bases need {', '.join(missing)}. Install them with: pip install 'perdure[knowledge]'"
        raise PerdureError("missing_extra", message)


class KnowledgeCalls:
    def __init__(self, config: Config, database: Database, queue: str) -> None:
        self._about = config, database, queue
        self._library: Library | None = None

    def table(self) -> dict[str, Callable[[Any], Action]]:
        return {RETRIEVE: self.retrieve, INGEST: self.ingest}

    def retrieve(self, request: dict[str, Any]) -> Action:
        async def search(library: Library) -> Any:
            return [passage.model_dump() for passage in await library.search(Query.of(**request))]

        return self._action(Signature(f"knowledge:{request['knowledge']}", effect="read"), search)

    def ingest(self, request: dict[str, Any]) -> Action:
        return self._action(Signature(INGEST, idempotent=True), lambda library: library.ingest(**request["args"]))

    async def library(self) -> Library:
        if self._library is None:
            require_extra()
            module = await asyncio.to_thread(import_module, "perdure.knowledge.library")
            self._library = self._library or module.Library(*self._about)
        return self._library

    async def close(self) -> None:
        if self._library is not None:
            await self._library.close()

    def _action(self, signature: Signature, work: Callable[[Library], Awaitable[Any]]) -> Action:
        async def run(key: str) -> Any:
            while True:
                try:
                    return await work(await self.library())
                except StoreUnavailable:
                    # Waiting for our own store must not spend the node's attempts.
                    await asyncio.sleep(1)
                except CallError:
                    raise
                except PerdureError as error:
                    raise CallError(error.code, error.message) from None

        return Action(signature, run)
