"""A project's knowledge bases, and the model that each is bound to."""

import json
import re
from collections.abc import Iterable
from typing import Any

import asyncpg
from pydantic import BaseModel

from perdure.config import FILE_NAME, Config
from perdure.encryption import Keys, Pinned
from perdure.errors import InvalidError, PerdureError, suggest
from perdure.nodes.retrieve import BASE_NAME, BASE_NAME_RULE

LOCAL = "local:"
DEFAULT_MODEL = f"{LOCAL}Xenova/all-MiniLM-L6-v2"
CONFIGURED_MODEL = "embedding"
"""The name in perdure.toml that takes the place of the default."""

MAX_DIMENSIONS = 16_000
MAX_INDEXED_DIMENSIONS = 4000

_EXTENSION_LOCK = 0x76656374


class Base(BaseModel):
    id: int
    name: str
    model: str
    model_id: str
    dimensions: int | None
    key_id: str | None
    understands: dict[str, bool]
    unrelated: float
    languages: list[str]
    passages: int
    words: int
    next_passage: int

    @classmethod
    def from_row(cls, row: Any) -> Base:
        return cls.model_validate({**row, "understands": json.loads(row["understands"])})

    @property
    def passages_table(self) -> str:
        return f"perdure.passages_{self.id}"

    @property
    def postings_table(self) -> str:
        return f"perdure.postings_{self.id}"

    @property
    def vector_index(self) -> str:
        return f"""CREATE INDEX passages_{self.id}_by_meaning ON {self.passages_table}
            USING hnsw (embedding halfvec_ip_ops)"""

    def pinned(self, terms: Iterable[bytes]) -> list[Pinned]:
        return [Pinned(term, self.key_id) for term in terms]

    def check_model(self, config: Config, model: str | None = None) -> None:
        """Vectors of two models can't be compared, even when they have the same length."""
        if (given := model_id(config, model or self.model)) != self.model_id:
            fix = f"[models.{self.model}] in {FILE_NAME} must name it" if model is None else "Leave the model out"
            message = f"'{self.name}' was built with the model '{self.model_id}', so it can't use '{given}'."
            raise PerdureError("other_model", f"{message} {fix}, or remove the base and add its files again.")

    def check_dimensions(self, dimensions: int) -> None:
        if self.dimensions not in (None, dimensions):
            message = f"'{self.model_id}' now gives {dimensions} dimensions, and '{self.name}' has {self.dimensions}."
            raise PerdureError("other_model", f"{message} Its server must be serving another model.")


def model_id(config: Config, model: str) -> str:
    return config.models[model].model if model in config.models else model


async def find(sql: Any, queue: str, name: str, *, lock: bool = False) -> Base:
    """The lock is what makes the writers of a base take turns."""
    statement = f"SELECT * FROM perdure.bases WHERE queue = $1 AND name = $2 {'FOR NO KEY UPDATE' * lock}"
    if rows := await sql.fetch(statement, queue, _checked(name), **({"timeout": 3600} if lock else {})):
        return Base.from_row(rows[0])
    known = [row["name"] for row in await sql.fetch("SELECT name FROM perdure.bases WHERE queue = $1", queue)]
    hint = f"{suggest(name, known)} `perdure kb add {name} PATH` makes it.".strip()
    raise PerdureError("unknown_knowledge", f"This project has no knowledge base '{name}'. {hint}")


async def find_or_create(sql: Any, config: Config, queue: str, name: str, model: str | None) -> Base:
    await _install_pgvector(sql)
    first = model or (CONFIGURED_MODEL if CONFIGURED_MODEL in config.models else DEFAULT_MODEL)
    if not first.isprintable():
        raise InvalidError("invalid_input", f"{first[:60]!r} can't be the name of a model.")
    # Nothing binds a base that never got a vector, so a mistyped model can be put right.
    await sql.execute(
        "UPDATE perdure.bases SET model = $3, model_id = $4 WHERE queue = $1 AND name = $2 AND dimensions IS NULL",
        *(about := (queue, _checked(name), first, model_id(config, first))),
    )
    await sql.execute(
        """INSERT INTO perdure.bases (queue, name, model, model_id, key_id) SELECT $1, $2, $3, $4, $5
        WHERE NOT EXISTS (SELECT FROM perdure.bases WHERE queue = $1 AND name = $2) ON CONFLICT DO NOTHING""",
        *about,
        Keys().current,
    )
    base = await find(sql, queue, name)
    base.check_model(config, model)
    return base


async def create_tables(sql: Any, base: Base, dimensions: int, understands: dict[str, bool], unrelated: float) -> None:
    await sql.execute(f"""
        CREATE TABLE {base.passages_table} (
            id integer PRIMARY KEY, source text NOT NULL, page integer, language text NOT NULL,
            embedding halfvec({dimensions}) NOT NULL, text bytea NOT NULL
        ) WITH (toast_tuple_target = 8160);
        CREATE TABLE {base.postings_table} (
            term bytea, block integer, entries varbit NOT NULL, PRIMARY KEY (term, block)
        ) WITH (fillfactor = 80, toast_tuple_target = 8160)""")
    if dimensions <= MAX_INDEXED_DIMENSIONS:
        await sql.execute(base.vector_index)
    statement = "UPDATE perdure.bases SET dimensions = $2, understands = $3, unrelated = $4 WHERE id = $1"
    await sql.execute(statement, base.id, dimensions, json.dumps(understands), unrelated)


async def drop(sql: Any, base: Base) -> None:
    await sql.execute(f"DROP TABLE IF EXISTS {base.postings_table}, {base.passages_table}", timeout=600)
    await sql.execute("DELETE FROM perdure.bases WHERE id = $1", base.id, timeout=600)


def _checked(name: str) -> str:
    if not re.fullmatch(BASE_NAME, name):
        raise InvalidError("invalid_input", f"{name[:60]!r} can't be the name of a knowledge base. {BASE_NAME_RULE}")
    return name


async def _install_pgvector(sql: Any) -> None:
    installed = "SELECT extversion FROM pg_extension WHERE extname = 'vector'"
    if await sql.fetchval(installed) is None:
        await sql.execute("SELECT pg_advisory_xact_lock($1)", _EXTENSION_LOCK)
        try:
            await sql.execute("CREATE EXTENSION IF NOT EXISTS vector")
        except (asyncpg.FeatureNotSupportedError, asyncpg.UndefinedFileError, asyncpg.InsufficientPrivilegeError) as e:
            fix = "Install pgvector 0.8 or later on the server, and have an administrator run CREATE EXTENSION vector."
            raise PerdureError("no_pgvector", f"Knowledge bases need pgvector: {e.args[0]}. {fix}") from None
    if tuple(map(int, (version := await sql.fetchval(installed)).split(".")[:2])) < (0, 8):
        raise PerdureError("no_pgvector", f"Knowledge bases need pgvector 0.8 or later, and Postgres has {version}.")
