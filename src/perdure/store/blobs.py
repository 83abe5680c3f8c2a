"""Large values, stored once by content hash."""

import zlib

from perdure import wire
from perdure.core.plain import digest, encode
from perdure.errors import PerdureError
from perdure.store.database import Database


def storing(lineage: str, key: str, data: str) -> str:
    """The parts of a WITH that store a value, given the names of their parameters."""
    # The no-op update locks a value that exists, so that a prune can't remove it before it has its new owner.
    return f"""stored AS (
        INSERT INTO perdure.blobs VALUES ({key}, {data}) ON CONFLICT (key) DO UPDATE SET key = excluded.key WHERE false
    ), owned AS (INSERT INTO perdure.owners VALUES ({lineage}, {key}) ON CONFLICT DO NOTHING)"""


_PUT = f"WITH {storing('$1', '$2', '$3')} SELECT"


class Blobs:
    """The values of one lineage."""

    def __init__(self, database: Database, lineage: str) -> None:
        self._database = database
        self._lineage = lineage

    async def get(self, key: str) -> bytes:
        data: bytes | None = await self._database.value("SELECT data FROM perdure.blobs WHERE key = $1", key)
        if data is None:
            raise PerdureError("missing_value", f"The stored value {key} is not in this database.")
        return data

    async def put(self, key: str, encoded: bytes) -> None:
        await self._database.fetch(_PUT, self._lineage, key, encoded)

    async def put_pages(self, encoded: bytes) -> bytes:
        """Store what is too large for one payload, and give the JSON that stands for it."""
        packed = zlib.compress(encoded, 1)
        pages = [packed[at : at + wire.PAGE_BYTES] for at in range(0, len(packed), wire.PAGE_BYTES)]
        for page in pages:
            await self.put(digest(page), page)
        return encode({"pages": [digest(page) for page in pages]})

    async def get_pages(self, keys: list[str]) -> bytes:
        return zlib.decompress(b"".join([await self.get(key) for key in keys]))

    async def all(self) -> dict[str, bytes]:
        query = "SELECT key, data FROM perdure.owners JOIN perdure.blobs USING (key) WHERE lineage = $1 ORDER BY key"
        return {row["key"].hex: row["data"] for row in await self._database.fetch(query, self._lineage)}
