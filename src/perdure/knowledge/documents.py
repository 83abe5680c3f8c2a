"""Writing and removing documents. Each happens inside one transaction that holds the base's lock."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import batched
from typing import Any

from perdure.knowledge import postings
from perdure.knowledge.bases import Base
from perdure.knowledge.passages import Piece
from perdure.knowledge.words import ENGLISH, language_of, terms_of

ROWS_AT_ONCE = 200


@dataclass(frozen=True)
class Indexed:
    piece: Piece
    language: str
    terms: Counter[str]


def index(pieces: Sequence[Piece]) -> list[Indexed]:
    """A passage that does not show its language has its document's."""
    usual = language_of(" ".join(piece.text for piece in pieces[:10])) if len(pieces) > 1 else ENGLISH
    told = ((piece, language_of(piece.text, usual)) for piece in pieces)
    return [Indexed(piece, language, Counter(terms_of(piece.text, language))) for piece, language in told]


async def insert(sql: Any, base: Base, upload: Any, passages: Sequence[Indexed], vectors: Sequence[str]) -> None:
    """`upload` has the source, digest, from_file and metadata."""
    first, source = base.next_passage, upload["source"]
    rows = [
        (number, one.piece.page, one.language, vector, one.piece.text.encode())
        for number, (one, vector) in enumerate(zip(passages, vectors, strict=True), first)
    ]
    statement = f"""
        INSERT INTO {base.passages_table} SELECT id, $1, page, language, embedding::halfvec, text
        FROM unnest($2::integer[], $3::integer[], $4::text[], $5::text[], $6::bytea[])
            AS given (id, page, language, embedding, text)"""
    for batch in batched(rows, ROWS_AT_ONCE, strict=False):
        await sql.execute(statement, source, *zip(*batch, strict=True))
    packed = await asyncio.to_thread(postings.pack, first, [one.terms for one in passages])
    await postings.add(sql, base, packed)
    words = sum(one.terms.total() for one in passages)
    await sql.execute(
        "INSERT INTO perdure.documents VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)",
        *(base.id, source, upload["digest"], upload["from_file"], upload["metadata"], first, len(rows), words),
        b"\n".join({term for term, _, _ in packed}),
    )
    await sql.execute(
        """UPDATE perdure.bases SET passages = passages + $2, next_passage = next_passage + $2, words = words + $3,
        languages = ARRAY(SELECT DISTINCT unnest(languages || $4::text[]) ORDER BY 1) WHERE id = $1""",
        *(base.id, len(rows), words, list({one.language for one in passages})),
    )


async def delete(sql: Any, base: Base, source: str) -> bool:
    old = await sql.fetchrow(
        "DELETE FROM perdure.documents WHERE (base, source) = ($1, $2) RETURNING *", base.id, source
    )
    if old is None:
        return False
    numbers = range(old["first"], old["first"] + old["passages"])
    await sql.execute(f"DELETE FROM {base.passages_table} WHERE id BETWEEN $1 AND $2", numbers[0], numbers[-1])
    await postings.remove(sql, base, old["terms"].split(b"\n"), numbers)
    statement = "UPDATE perdure.bases SET passages = passages - $2, words = words - $3 WHERE id = $1"
    await sql.execute(statement, base.id, old["passages"], old["words"])
    return True


async def vectors_of(sql: Any, base: Base, source: str) -> dict[str, str]:
    """By text, so that a changed document embeds only its new passages."""
    if base.dimensions is None:
        return {}
    statement = f"""SELECT text, embedding::text FROM perdure.documents AS d JOIN {base.passages_table}
        ON id >= first AND id < first + passages WHERE base = $1 AND d.source = $2"""
    return {text.decode(): vector for text, vector in await sql.fetch(statement, base.id, source)}
