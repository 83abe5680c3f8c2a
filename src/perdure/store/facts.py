"""What memory holds. A shelf is one scope of one user, and no query here reads across shelves."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from perdure.core.plain import decode, encode
from perdure.core.values import fingerprint
from perdure.errors import InvalidError
from perdure.store.database import Database

MAX_FACTS = 2000
FACT_BYTES = 16 * 1024
KEY_CHARS = SCOPE_CHARS = 200
SESSION = "session:"
"""Begins the stored scope of a session's own facts, before the session's id."""

_SHELF = "(queue, owner, scope) = ($1, $2, $3)"


@dataclass(frozen=True)
class Shelf:
    database: Database
    queue: str
    owner: str
    scope: str
    writer: str

    @classmethod
    def of(cls, database: Database, queue: str, scope: Any, user: str | None, session: str | None) -> Shelf:
        if not (isinstance(scope, str) and 0 < len(scope) <= SCOPE_CHARS and scope.isprintable()):
            rule = f"1 to {SCOPE_CHARS} printable characters"
            raise InvalidError("bad_scope", f"A memory's scope must be {rule}, not {str(scope)[:60]!r}.")
        if scope == "session" and session is None:
            raise InvalidError("no_session", "The scope 'session' needs a session. Give one, as with --session.")
        # Sessions with no user may be strangers to each other, so nothing but `project` is theirs in common.
        if user is None and (scope == "user" or (session is not None and scope not in ("session", "project"))):
            raise InvalidError("no_user", f"The scope '{scope}' needs a user. Give one, as with --user.")
        stored = f"{SESSION}{session}" if scope == "session" else f"scope:{scope}"
        return cls(database, queue, "" if scope == "project" else user or "", stored, user or "")

    @property
    def _name(self) -> tuple[str, str, str]:
        return self.queue, self.owner, self.scope

    async def get(self, keys: Sequence[str]) -> dict[str, Any]:
        query = f"SELECT data FROM perdure.facts WHERE {_SHELF} AND digest = ANY($4)"
        found = dict(decode(row["data"]) for row in await self.database.fetch(query, *self._name, _digests(keys)))
        return {key: found.get(key) for key in keys}

    async def all(self) -> list[tuple[str, Any]]:
        """The newest first."""
        query = f"SELECT data FROM perdure.facts WHERE {_SHELF} ORDER BY set_at DESC"
        return [tuple(decode(row["data"])) for row in await self.database.fetch(query, *self._name)]

    async def set(self, facts: Mapping[str, Any]) -> None:
        """All or none."""
        digests, encoded = _digests(list(facts)), [encode(fact) for fact in facts.items()]
        for key, data in zip(facts, encoded, strict=True):
            if len(data) > FACT_BYTES:
                message = f"The fact '{key}' is over {FACT_BYTES // 1024} KiB. Long texts belong in a knowledge base."
                raise InvalidError("too_large", message)
        async with self.database.transaction() as sql:
            await sql.execute("SELECT pg_advisory_xact_lock(hashtextextended($1, 0))", fingerprint(self._name))
            await sql.execute(
                """INSERT INTO perdure.facts (queue, owner, scope, writer, digest, data)
                SELECT $1, $2, $3, $4, * FROM unnest($5::uuid[], $6::bytea[]) ON CONFLICT (queue, owner, scope, digest)
                DO UPDATE SET (data, writer, set_at) = (excluded.data, excluded.writer, excluded.set_at)""",
                *(*self._name, self.writer, digests, encoded),
            )
            if await sql.fetchval(f"SELECT count(*) FROM perdure.facts WHERE {_SHELF}", *self._name) > MAX_FACTS:
                raise InvalidError("memory_full", f"One scope holds at most {MAX_FACTS:,} facts. Delete some first.")

    async def delete(self, keys: Sequence[str]) -> int:
        query = f"DELETE FROM perdure.facts WHERE {_SHELF} AND digest = ANY($4) RETURNING true"
        return len(await self.database.fetch(query, *self._name, _digests(keys)))


def _digests(keys: Sequence[Any]) -> list[str]:
    for key in keys:
        if not (isinstance(key, str) and 0 < len(key) <= KEY_CHARS):
            raise InvalidError("bad_key", f"A key must be text of 1 to {KEY_CHARS} characters, not {str(key)[:60]!r}.")
    return [fingerprint(key) for key in keys]
