"""Evaluating values that touch storage. Activities do this on Postgres, and replays on an exported file."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, Protocol

from cachetools import LRUCache

from perdure.core.expressions import QUICK_FUEL, OutOfFuel, render
from perdure.core.plain import decode, digest, dump_plain, encode, to_plain
from perdure.core.values import FUNCTIONS, INLINE_BYTES, PEEK_BYTES, Value, inline
from perdure.errors import PerdureError

CACHE_BYTES = 128 * 2**20
_MARK = "mark"

Cache = LRUCache[str, tuple[Any, int]]


def new_cache() -> Cache:
    """Holds data by hash, with its size as JSON. What it holds is shared, so nothing may change it."""
    return LRUCache(CACHE_BYTES, getsizeof=lambda entry: min(entry[1] + 200, CACHE_BYTES))


def drop_idle(cache: Cache) -> None:
    """Drop what has not been used since the last time, when the mark was the newest entry."""
    while _MARK in cache:
        cache.popitem()
    cache[_MARK] = None, 0


class Blobs(Protocol):
    async def get(self, key: str) -> bytes: ...

    async def put(self, key: str, encoded: bytes) -> None: ...


async def _here(work: Callable[[], Any]) -> Any:
    return work()


class Resolver:
    """`offload` runs work that is too long for an event loop."""

    def __init__(
        self, blobs: Blobs, cache: Cache, offload: Callable[[Callable[[], Any]], Awaitable[Any]] = _here
    ) -> None:
        self._blobs = blobs
        self._cache = cache
        self._offload = offload

    async def resolve(self, value: Value) -> Any:
        if "is" in value:
            return value["is"]
        if "ref" in value:
            data = await self._load(value["ref"])
            return data[value["at"]] if "at" in value else data
        if "tail" in value:
            return [*await self._links(value["chain"]), *[await self.resolve(entry) for entry in value["tail"]]]
        if "link" in value:
            encoded = encode([value["link"]["chain"], value["link"]["tail"]])
            await self._blobs.put(key := digest(encoded), encoded)
            self._cache[key] = decode(encoded), len(encoded)
            return {"chain": key, "tail": []}
        parts = {
            name: await self.resolve(part) for name, part in value["with" if "with" in value else "fields"].items()
        }
        if "fields" in value:
            return parts
        if "apply" in value:
            return FUNCTIONS[value["apply"]](**parts)
        try:
            return render(value["render"], parts, fuel=QUICK_FUEL)
        except OutOfFuel:
            return await self._offload(partial(render, value["render"], parts))

    async def settle(self, data: Any, *, peek: bool = False) -> Value:
        """Plain data as a value: itself if small, else stored and by reference."""
        value, encoded = self.settle_unstored(data, peek=peek)
        if encoded is not None:
            await self._blobs.put(value["ref"], encoded)
        return value

    def settle_unstored(self, data: Any, *, peek: bool = False) -> tuple[Value, bytes | None]:
        """The value and, if it is a reference, what the caller must store under it."""
        encoded = encode(data)
        if len(encoded) <= (PEEK_BYTES if peek else INLINE_BYTES):
            return inline(data), None
        if peek:
            message = f"The value is {len(encoded) // 1024} KiB, and at most {PEEK_BYTES // 1024} KiB fit here."
            raise PerdureError("too_large", message)
        self._cache[key := digest(encoded)] = data, len(encoded)
        return {"ref": key, "size": len(encoded)} | ({"length": len(data)} if isinstance(data, list) else {}), encoded

    async def evaluate(self, value: Value, *, peek: bool = False) -> Value:
        return await self.settle(to_plain(await self.resolve(value)), peek=peek)

    async def _load(self, key: str) -> Any:
        if (entry := self._cache.get(key)) is None:
            encoded = await self._blobs.get(key)
            entry = self._cache[key] = decode(encoded), len(encoded)
        return entry[0]

    async def _links(self, key: str | None) -> list[Any]:
        newest_first = []
        while key is not None:
            if (entry := self._cache.get(f"{key} resolved")) is None:
                earlier, entries = await self._load(key)
                data = [await self.resolve(entry) for entry in entries]
                entry = self._cache[f"{key} resolved"] = (earlier, data), len(dump_plain(data))
            key, data = entry[0]
            newest_first.append(data)
        return [item for data in reversed(newest_first) for item in data]
