"""Ranks a base's passages by keywords and by meaning, within one snapshot of the database."""

import json
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from perdure.knowledge import postings
from perdure.knowledge.bases import MAX_INDEXED_DIMENSIONS, Base
from perdure.knowledge.probes import understood
from perdure.knowledge.query import Passage, Query
from perdure.knowledge.words import query_terms

CANDIDATES = 40
"""From each of the two rankings, beyond `top_k`. Every candidate then gets both scores."""
SCANNED = 4000
"""Up to this many passages, comparing with each is quick and misses none."""
BEAM = 120

MIN_SCORE, MIN_MEANING, MIN_KEYWORD_SCORE = 0.25, 0.27, 0.2
"""From benchmarks/knowledge_quality.py. They hold in full from `FULL_SIZE` passages."""
FULL_SIZE = 150

Numbers = NDArray[np.int64]


async def rank(sql: Any, base: Base, query: Query, vector: str | None) -> list[Passage]:
    """With no vector, by keywords alone."""
    allowed = await _allowed(sql, base, query.where) if query.where else None
    words = query_terms(query.query, base.languages)
    keyword = postings.score(base, words, await postings.read(sql, base, words))
    count = query.top_k + CANDIDATES
    matching = np.flatnonzero(keyword) if allowed is None else allowed[keyword[allowed] > 0]
    if len(matching) > count:
        matching = matching[np.argpartition(-keyword[matching], count)[:count]]
    near = [] if vector is None else await nearest(sql, base, vector, count, allowed)
    rows = await sql.fetch(
        f"""SELECT id, source, page, language, text, -(embedding <#> (SELECT $2::text::halfvec)) AS cosine,
            (SELECT metadata FROM perdure.documents AS d WHERE base = $3 AND d.source = p.source)
        FROM {base.passages_table} AS p WHERE id = ANY($1)""",
        *([*matching.tolist(), *near], vector, base.id),
    )
    found = []
    for row in rows:
        trusted = vector is not None and (query.semantic_weight == 1 or understood(base.understands, row["language"]))
        weight = query.semantic_weight * trusted
        meaning = min(max(((row["cosine"] or 0) - base.unrelated) / (1 - base.unrelated), 0), 1)
        # BM25 has no upper bound, so it is bent to stay below 1 without changing its order.
        score = weight * meaning + (1 - weight) * math.tanh(keyword[row["id"]])
        enough = _is_relevant(base, score, meaning, weight) if query.min_score is None else score >= query.min_score
        if score > 0 and enough:
            found.append((score, row))
    found.sort(key=lambda one: (-one[0], one[1]["source"], one[1]["id"]))
    return _within([_passage(*one) for one in found[: query.top_k]], query.max_chars)


def _is_relevant(base: Base, score: float, meaning: float, weight: float) -> bool:
    """Meaning can do alone, for a question in other words. A small base has fewer chance matches, so needs less."""
    share = min(max(math.log(base.passages, FULL_SIZE), 0.5), 1)
    if not weight:
        return score >= MIN_KEYWORD_SCORE * share
    return score >= MIN_SCORE * share or meaning >= MIN_MEANING * share


async def nearest(sql: Any, base: Base, vector: str, count: int, allowed: Numbers | None) -> list[int]:
    size = base.passages if allowed is None else len(allowed)
    exact = size <= SCANNED or (base.dimensions or 0) > MAX_INDEXED_DIMENSIONS
    # The subquery is parsed once, not once a row. Adding 0 hides the column from its index.
    distance = "embedding <#> (SELECT $1::text::halfvec)"
    if exact:
        among, order = "id = ANY($3)", f"({distance}) + 0"
    else:
        among, order = "get_bit($3::varbit, id) = 1", distance
        await sql.execute(
            f"""SET LOCAL hnsw.ef_search = {max(BEAM, count)}; SET LOCAL hnsw.iterative_scan = relaxed_order;
            SET LOCAL enable_seqscan = off"""
        )
    statement = (
        f"SELECT id FROM {base.passages_table} WHERE {'true' if allowed is None else among} ORDER BY {order} LIMIT $2"
    )
    filters = [] if allowed is None else [allowed.tolist() if exact else _bits(allowed, base.next_passage)]
    return [row["id"] for row in await sql.fetch(statement, vector, count, *filters)]


def _bits(numbers: Numbers, size: int) -> bytes:
    bits = np.zeros(size, np.bool_)
    bits[numbers] = True
    return np.packbits(bits).tobytes()


async def _allowed(sql: Any, base: Base, where: dict[str, list[str]]) -> Numbers:
    """The numbers of the passages whose document has one of the values of every field."""
    tests, values = [], []
    for place, (key, choices) in enumerate(where.items(), 2):
        tests.append(f"source = ANY(${place})" if key == "source" else f"metadata @> ANY(${place}::jsonb[])")
        values.append(choices if key == "source" else [json.dumps({key: choice}) for choice in choices])
    statement = f"""SELECT array_agg(first), array_agg(passages) FROM perdure.documents
        WHERE base = $1 AND {" AND ".join(tests)}"""
    firsts, counts = (np.array(column or (), np.int64) for column in await sql.fetchrow(statement, base.id, *values))
    numbers: Numbers = np.arange(counts.sum()) + np.repeat(firsts - (counts.cumsum() - counts), counts)
    return numbers


def _passage(score: float, row: Any) -> Passage:
    text, metadata = row["text"].decode(), json.loads(row["metadata"])
    return Passage(text=text, source=row["source"], score=round(score, 4), page=row["page"], metadata=metadata)


def _within(passages: list[Passage], max_chars: int | None) -> list[Passage]:
    """Whole passages for as long as they fit. Only the best is ever cut."""
    if max_chars is None or not passages:
        return passages
    lengths = np.cumsum([len(passage.text) for passage in passages])
    fitting = passages[: int(np.searchsorted(lengths, max_chars, side="right"))]
    return fitting or [passages[0].model_copy(update={"text": f"{passages[0].text[: max_chars - 1]}…"})]
