"""A project's knowledge bases at work: indexing what was uploaded, and searching."""

import asyncio
from typing import Any

import asyncpg

from perdure.config import Config
from perdure.errors import CallError
from perdure.knowledge import bases, documents, search
from perdure.knowledge.bases import Base
from perdure.knowledge.embedding import Embedder, as_literal
from perdure.knowledge.passages import Unreadable
from perdure.knowledge.probes import Traits, probe, understood
from perdure.knowledge.query import Passage, Query
from perdure.knowledge.reading import read
from perdure.knowledge.words import ENGLISH, language_of
from perdure.store.database import Database

_CLAIM = "DELETE FROM perdure.uploads WHERE (base, source, digest, metadata) = ($1, $2, $3, $4) RETURNING true"


class Library:
    def __init__(self, config: Config, database: Database, queue: str) -> None:
        self._config, self._database, self._queue = config, database, queue
        self._embedder = Embedder(config)
        self._probed: dict[str, Traits] = {}
        self._probing = asyncio.Lock()
        # Writers wait here rather than in Postgres, where each would hold a connection that runs need.
        self._writing = asyncio.Lock()

    async def close(self) -> None:
        await self._embedder.close()

    async def search(self, query: Query) -> list[Passage]:
        base = await self._base(query.knowledge)
        if not base.passages or not query.query.strip():
            return []
        vector = None
        if await self._uses_meaning(base, query):
            vectors = await self._embedder.embed(base.model, [query.query], urgent=True)
            base.check_dimensions(vectors.shape[1])
            vector = as_literal(vectors[0])
        try:
            async with self._database.transaction() as sql:
                await sql.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
                now = await self._still(sql, base)
                return await search.rank(sql, now, query, vector) if now.passages else []
        except asyncpg.UndefinedTableError:
            raise _replaced(base) from None

    async def ingest(self, knowledge: str, source: str) -> dict[str, Any]:
        """Index the upload of a source, and remove it in the same transaction. Doing it again changes nothing."""
        base = await self._base(knowledge)
        statement = "SELECT * FROM perdure.uploads WHERE base = $1 AND source = $2"
        if (upload := await self._database.row(statement, base.id, source)) is None:
            return {"source": source, "status": "unchanged"}
        claim = (_CLAIM, base.id, source, upload["digest"], upload["metadata"])
        try:
            pieces, warning = await read(upload["form"], upload["data"])
        except Unreadable as error:
            await self._database.fetch(*claim)
            return {"source": source, "status": "failed", "reason": str(error)}
        passages = await asyncio.to_thread(documents.index, pieces)
        vectors = await self._vectors(base, source, [piece.text for piece in pieces])
        traits = await self._probe(base) if base.dimensions is None else Traits(base.understands, base.unrelated)
        async with self._writing, self._database.transaction() as sql:
            base = await self._still(sql, base, lock=True)
            # A newer upload or a removal has overtaken this one.
            if not await sql.fetchval(*claim):
                return {"source": source, "status": "unchanged"}
            base.check_dimensions(dimensions := vectors[0].count(",") + 1)
            if base.dimensions is None:
                await bases.create_tables(sql, base, dimensions, *traits)
            status = "updated" if await documents.delete(sql, base, source) else "added"
            await documents.insert(sql, base, upload, passages, vectors)
        return {"source": source, "status": status, "passages": len(passages), "reason": warning}

    async def _base(self, name: str) -> Base:
        base = await bases.find(self._database, self._queue, name)
        base.check_model(self._config)
        return base

    async def _still(self, sql: Any, base: Base, *, lock: bool = False) -> Base:
        now = await bases.find(sql, self._queue, base.name, lock=lock)
        if (now.id, now.model_id) != (base.id, base.model_id):
            raise _replaced(base)
        return now

    async def _uses_meaning(self, base: Base, query: Query) -> bool:
        """Not where the model would only guess, unless the query asks for nothing else."""
        if query.semantic_weight in (0, 1):
            return bool(query.semantic_weight)
        if not any(understood(base.understands, language) for language in base.languages):
            return False
        if query.query.isascii() and base.languages == [ENGLISH]:
            return True
        return understood(base.understands, await asyncio.to_thread(language_of, query.query))

    async def _vectors(self, base: Base, source: str, texts: list[str]) -> list[str]:
        known = await documents.vectors_of(self._database, base, source)
        if fresh := [text for text in dict.fromkeys(texts) if text not in known]:
            vectors = await self._embedder.embed(base.model, fresh)
            base.check_dimensions(vectors.shape[1])
            known |= zip(fresh, await asyncio.to_thread(lambda: list(map(as_literal, vectors))), strict=True)
        return [known[text] for text in texts]

    async def _probe(self, base: Base) -> Traits:
        async with self._probing:
            if base.model not in self._probed:
                self._probed[base.model] = await probe(self._embedder, base.model)
        return self._probed[base.model]


def _replaced(base: Base) -> CallError:
    return CallError("unknown_knowledge", f"The knowledge base '{base.name}' was removed meanwhile.", retry=True)
