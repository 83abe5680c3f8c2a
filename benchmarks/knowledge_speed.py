"""How long a search takes in a large base, through `client.knowledge.search`, with the query's embedding.

    python -m benchmarks.knowledge_speed xquad.en.json --passages 100000

The file is in SQuAD's format, and its questions are the queries. Embedding so many passages would take half an hour,
so each is made of sentences of the file drawn at random, and its vector is the sum of theirs. That has a small
vocabulary, so each word of a query matches more passages than it would in a real base.
"""

import argparse
import asyncio
import json
import random
import re
import time
from collections import Counter
from pathlib import Path

import numpy as np
import psutil

from benchmarks.knowledge_quality import read_squad, scratch_client
from perdure import Client, Worker
from perdure.knowledge import bases, documents, search
from perdure.knowledge.embedding import Embedder, as_literal
from perdure.knowledge.passages import Piece

NAME = "large"
SENTENCES = 4
IN_A_DOCUMENT = 100
PARTS = 10


async def fill(client: Client, texts: dict[str, str], passages: int) -> None:
    """Writes documents as a worker does, and builds the vector index once at the end."""
    async with Worker(client):
        await client.knowledge.add_texts(NAME, dict([next(iter(texts.items()))]))
    database, embedder, draw = client.connection.database, Embedder(client.config), random.Random(0)
    sentences = [one for text in texts.values() for one in re.split(r"(?<=\.) |(?<=。)", text) if len(one) > 10]
    base = await bases.find(database, client.task_queue, NAME)
    vectors, indexed = await embedder.embed(base.model, sentences), documents.index([Piece(s, None) for s in sentences])
    await database.fetch(f"DROP INDEX perdure.passages_{base.id}_by_meaning")
    for number in range(passages // IN_A_DOCUMENT):
        drawn = [draw.sample(range(len(sentences)), SENTENCES) for _ in range(IN_A_DOCUMENT)]
        sums = vectors[drawn].sum(axis=1)
        literals = list(map(as_literal, sums / np.linalg.norm(sums, axis=1, keepdims=True)))
        made = [_joined([indexed[at] for at in parts]) for parts in drawn]
        upload = {"source": str(number), "digest": "", "from_file": False}
        upload["metadata"] = json.dumps({"part": str(number % PARTS)})
        async with database.transaction() as sql:
            await documents.insert(sql, await bases.find(sql, client.task_queue, NAME), upload, made, literals)
    async with database.transaction() as sql:
        await sql.execute("SET LOCAL maintenance_work_mem = '1GB'; SET LOCAL max_parallel_maintenance_workers = 0")
        await sql.execute(base.vector_index, timeout=3600)
    await embedder.close()


def _joined(parts: list[documents.Indexed]) -> documents.Indexed:
    terms: Counter[str] = Counter()
    for part in parts:
        terms.update(part.terms)
    return documents.Indexed(Piece(" ".join(part.piece.text for part in parts), None), parts[0].language, terms)


async def time_searches(client: Client, name: str, questions: list[str], **options: object) -> None:
    """CPU is this process's and, with Postgres on this machine, that of its connections."""
    await client.knowledge.search(NAME, questions[-1], **options)
    rows = await client.connection.database.fetch("SELECT pid FROM pg_stat_activity WHERE backend_type LIKE 'client%'")
    servers = [psutil.Process(row["pid"]) for row in rows] if client.connection.stack else []

    def cpu() -> float:
        return time.process_time() + sum(sum(server.cpu_times()[:2]) for server in servers)

    took, before = [], cpu()
    for question in questions:
        began = time.perf_counter()
        await client.knowledge.search(NAME, question, **options)
        took.append(time.perf_counter() - began)
    p50, p95 = np.percentile(took, [50, 95]) * 1000
    print(f"{name}: p50 {p50:.0f} ms, p95 {p95:.0f} ms, mean CPU {(cpu() - before) / len(took) * 1000:.0f} ms")


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("--passages", type=int, default=100_000)
    parser.add_argument("--queries", type=int, default=200)
    arguments = parser.parse_args()
    texts, questions = read_squad(arguments.file)
    asked = [text for text, _ in random.Random(0).sample(questions, min(arguments.queries, len(questions)))]
    async with scratch_client() as client:
        began = time.monotonic()
        await fill(client, texts, arguments.passages)
        print(f"{(await client.knowledge.bases())[0].passages:,} passages, set up in {time.monotonic() - began:.0f} s")
        await time_searches(client, "no filter", asked)
        await time_searches(client, f"a filter that keeps 1 in {PARTS}", asked, where={"part": "3"})
        sources = list(map(str, range(search.SCANNED // IN_A_DOCUMENT)))
        await time_searches(client, f"a filter that keeps {search.SCANNED:,}", asked, where={"source": sources})


if __name__ == "__main__":
    asyncio.run(main())
