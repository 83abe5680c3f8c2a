"""The keyword index. A row packs one term's entries for a block of passages, so BM25 is exact and reads few rows.

Entries are `varbit`, since Postgres must append to them and a `bytea` may be encrypted.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import batched
from typing import Any

import numpy as np
from numpy.typing import NDArray

from perdure.knowledge.bases import Base

BLOCK = 1000
K1, B = 1.2, 0.75
ROWS_AT_ONCE = 20_000

_ENTRY = np.dtype([("passage", "<u4"), ("count", "<u2"), ("length", "<u2")])

Scores = NDArray[np.float64]
Row = tuple[bytes, int, bytes]


def pack(first: int, passages: Sequence[Counter[str]]) -> list[Row]:
    entries: defaultdict[tuple[str, int], list[tuple[int, int, int]]] = defaultdict(list)
    for number, counts in enumerate(passages, first):
        length = counts.total()
        for term, count in counts.items():
            entries[term, number // BLOCK].append((number, count, length))
    return [(term.encode(), block, np.array(found, _ENTRY).tobytes()) for (term, block), found in entries.items()]


async def add(sql: Any, base: Base, rows: Sequence[Row]) -> None:
    statement = f"""
        INSERT INTO {base.postings_table} AS old SELECT * FROM unnest($1::bytea[], $2::integer[], $3::varbit[])
        ON CONFLICT (term, block) DO UPDATE SET entries = old.entries || excluded.entries"""
    for batch in batched(rows, ROWS_AT_ONCE, strict=False):
        terms, blocks, entries = zip(*batch, strict=True)
        await sql.execute(statement, base.pinned(terms), blocks, entries)


async def remove(sql: Any, base: Base, terms: Sequence[bytes], numbers: range) -> None:
    statement = f"DELETE FROM {base.postings_table} WHERE term = ANY($1) AND block = $2 RETURNING term, entries"
    for block in range(numbers.start // BLOCK, numbers[-1] // BLOCK + 1):
        kept = []
        for term, packed in await sql.fetch(statement, base.pinned(terms), block):
            entries = np.frombuffer(packed.bytes, _ENTRY)
            others = entries[(entries["passage"] < numbers.start) | (entries["passage"] >= numbers.stop)]
            kept += [(term, block, others.tobytes())] if len(others) else []
        await add(sql, base, kept)


async def read(sql: Any, base: Base, words: Sequence[frozenset[str]]) -> dict[str, bytes]:
    statement = f"""SELECT wanted, ARRAY(SELECT entries FROM {base.postings_table} WHERE term = wanted)
        FROM unnest($1::bytea[]) AS wanted"""
    rows = await sql.fetch(statement, base.pinned(term.encode() for term in frozenset().union(*words)))
    return {term.decode(): b"".join(block.bytes for block in blocks) for term, blocks in rows}


def score(base: Base, words: Sequence[frozenset[str]], found: dict[str, bytes]) -> Scores:
    """BM25 by passage number, as a share of what a passage of average length that has each word once would get."""
    scores, whole = np.zeros(base.next_passage), 0.0
    for forms in words:
        entries = np.frombuffer(b"".join(found[form] for form in forms), _ENTRY)
        # A word that no passage has counts as a rare one.
        having = min(max(len(entries), 1), base.passages)
        rarity = math.log(1 + (base.passages - having + 0.5) / (having + 0.5))
        length = entries["length"] * (base.passages / max(base.words, 1))
        scores[entries["passage"]] += (
            rarity * (K1 + 1) * entries["count"] / (entries["count"] + K1 * (1 - B + B * length))
        )
        whole += rarity
    return scores / whole if whole else scores
