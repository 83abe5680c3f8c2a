"""How often search puts the right paragraph first, and what each cut-off keeps and turns away.

    python -m benchmarks.knowledge_quality xquad.en.json xquad.zh.json

Each file is in SQuAD's format. A paragraph is a document, and a question's own paragraph is the right hit. For the
cut-offs, a second base holds every other article, so the questions on the rest have no answer in it.
"""

import argparse
import asyncio
import json
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from statistics import fmean

from perdure import Client, Worker

CUT_OFFS = (0.1, 0.15, 0.2, 0.25, 0.3, 0.35, None)


def read_squad(path: Path) -> tuple[dict[str, str], list[tuple[str, str]]]:
    """The paragraphs by `article/paragraph`, and each question with that name of its own paragraph."""
    paragraphs = {
        f"{number}/{at}": paragraph
        for number, article in enumerate(json.loads(path.read_bytes())["data"])
        for at, paragraph in enumerate(article["paragraphs"])
    }
    questions = [(one["question"], source) for source, paragraph in paragraphs.items() for one in paragraph["qas"]]
    return {source: paragraph["context"] for source, paragraph in paragraphs.items()}, questions


@asynccontextmanager
async def scratch_client() -> AsyncIterator[Client]:
    """A project of its own on the stack of PERDURE_HOME. Its bases are removed afterwards."""
    with tempfile.TemporaryDirectory() as folder:
        async with Client(folder) as client:
            try:
                yield client
            finally:
                for base in await client.knowledge.bases():
                    await client.knowledge.remove(base.name)


async def measure(client: Client, path: Path, cut_offs: bool) -> None:
    texts, questions = read_squad(path)
    half = {source: text for source, text in texts.items() if int(source.partition("/")[0]) % 2 == 0}
    async with Worker(client):
        await client.knowledge.add_texts("all", texts)
        if cut_offs:
            await client.knowledge.add_texts("half", half)

    async def ask(base: str, **options: object) -> list[tuple[str, list]]:
        return [(source, await client.knowledge.search(base, text, **options)) for text, source in questions]

    print(f"{path.name}: {len(texts)} paragraphs, {len(questions)} questions")
    for name, options in (("default", {}), ("keywords alone", {"semantic_weight": 0, "min_score": 0})):
        first = fmean(bool(found) and found[0].source == source for source, found in await ask("all", **options))
        print(f"  right paragraph first, {name}: {first:.1%}")
    if cut_offs:
        uncut = await ask("half", min_score=0)
        for cut in CUT_OFFS:
            results = [(s, [p for p in found if p.score >= cut]) for s, found in uncut] if cut else await ask("half")
            kept = fmean(any(p.source == source for p in found) for source, found in results if source in half)
            empty = fmean(not found for source, found in results if source not in half)
            print(f"  cut-off {cut or 'default':7}: right paragraph in the top 5 {kept:.1%}, rightly empty {empty:.1%}")
    for base in await client.knowledge.bases():
        await client.knowledge.remove(base.name)


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--cut-offs", action="store_true", help="measure the cut-offs too")
    arguments = parser.parse_args()
    async with scratch_client() as client:
        for path in arguments.files:
            await measure(client, path, arguments.cut_offs)


if __name__ == "__main__":
    asyncio.run(main())
