"""Tokens, sign-in links and cookies, by the hashes of their secrets."""

from datetime import timedelta
from typing import Any

from perdure.store.database import Database

_LIVE = "(expires_at IS NULL OR expires_at > now())"


async def add(
    database: Database,
    queue: str,
    hashed: str,
    kind: str,
    name: str,
    person: str,
    roles: list[str],
    life: timedelta | None,
) -> Any:
    """None if this person has a token already."""
    await database.fetch(
        "DELETE FROM perdure.credentials WHERE least(ceiling, expires_at + interval '30 days') < now()"
    )
    query = """INSERT INTO perdure.credentials (queue, hash, kind, name, person, roles, expires_at, ceiling)
        VALUES ($1, $2, $3, $4, $5, $6, now() + $7, CASE WHEN $3 = 'token' THEN now() + $7 END)
        ON CONFLICT DO NOTHING RETURNING *"""
    return await database.row(query, queue, hashed, kind, name, person, roles, life)


async def derive(database: Database, parent: str, hashed: str, kind: str, life: timedelta) -> Any:
    """None if the parent has just been revoked."""
    query = """INSERT INTO perdure.credentials (queue, hash, kind, name, person, roles, parent, expires_at, ceiling)
        SELECT queue, $2, $3, name, person, roles, hash, least(now() + $4, ceiling), ceiling
        FROM perdure.credentials WHERE hash = $1 FOR KEY SHARE RETURNING *"""
    return await database.row(query, parent, hashed, kind, life)


async def find(database: Database, queue: str, hashed: str) -> Any:
    return await database.row(
        f"SELECT * FROM perdure.credentials WHERE hash = $2 AND queue = $1 AND {_LIVE}", queue, hashed
    )


async def token_of(database: Database, queue: str, person: str) -> Any:
    query = f"SELECT * FROM perdure.credentials WHERE queue = $1 AND person = $2 AND kind = 'token' AND {_LIVE}"
    return await database.row(query, queue, person)


async def holders(database: Database, queue: str) -> list[Any]:
    """For each person and set of roles: the token, or else the link or cookie that lasts longest."""
    query = f"""SELECT DISTINCT ON (person, roles) * FROM perdure.credentials WHERE queue = $1 AND {_LIVE}
        ORDER BY person, roles, kind = 'token' DESC, expires_at DESC"""
    return await database.fetch(query, queue)


async def remove_person(database: Database, queue: str, person: str) -> bool:
    query = "DELETE FROM perdure.credentials WHERE queue = $1 AND person = $2 RETURNING true"
    return bool(await database.fetch(query, queue, person))


async def remove(database: Database, hashed: str) -> None:
    await database.fetch("DELETE FROM perdure.credentials WHERE hash = $1", hashed)
