"""Times the requests of the studio's pages with many runs stored, and what counting those runs costs.

python -m benchmarks.pages --runs 100000

A few runs are real. The rest are their copies, made in SQL and spread over 30 days and ten flows.
"""

import argparse
import asyncio
import statistics
import sys
import time

import httpx2

from benchmarks.place import Place, fresh_place
from perdure import Client, Worker
from perdure.monitoring.counting import count_runs
from perdure.server.serving import listen, serving
from perdure.starter.tokens import Tokens
from perdure.testing import ScriptedModel

LIMIT_MS = 200
SAMPLES = 9
FLOW = """
name: orders
inputs: {message: string}
nodes:
  sort: {type: classify, text: "{{ inputs.message }}", labels: {order: null}, ends: [otherwise]}
  draft: {type: llm, after: sort.order, prompt: "Answer: {{ inputs.message }}"}
  check: {type: code, after: draft, args: {n: "{{ 0 if inputs.message == 'bad' else 1 }}"}, code: "1 / n"}
  review: {type: approval, after: check, title: Send it, if: "inputs.message == 'large'"}
outputs: {reply: "{{ draft }}"}
"""
# One copy in twenty waits and one has failed. Half belong to the first flow.
_COPIES = """
CREATE TABLE copies AS SELECT 'run-' || n AS id, now() - n * interval '30 days' / {runs} AS at,
    CASE n % 20 WHEN 0 THEN 'large' WHEN 2 THEN 'bad' ELSE 'good' END AS original,
    CASE WHEN n % 2 = 0 THEN 'orders' ELSE 'flow-' || n % 18 END AS flow
FROM generate_series(1, {runs}) AS n
"""
_SEED = (
    """INSERT INTO perdure.runs
        (id, queue, flow, version, lineage, start_digest, status, origin, summary, seq, fence, started_at, updated_at)
    SELECT copies.id, queue, copies.flow, version, copies.id, start_digest, status, origin, summary, seq, fence,
        at, at + interval '1 minute' * random() ^ 3 FROM copies JOIN perdure.runs ON runs.id = original {}""",
    """INSERT INTO perdure.events (run, seq, kind, data)
    SELECT id, seq, kind, data FROM copies JOIN perdure.events ON run = original {}""",
    """INSERT INTO perdure.requests (run, id, queue, opened_seq, opened_at, state)
    SELECT copies.id, requests.id, queue, opened_seq, at, state
    FROM copies JOIN perdure.requests ON run = original {}""",
    """INSERT INTO perdure.feedback (run, queue, flow, version, author, speaker, rating, comment, at)
    SELECT id, queue, copies.flow, version, 'shop', '', 'up', '', at FROM copies JOIN perdure.runs USING (id)
    {} AND id LIKE '%4'""",
)


def pages(version: str, runs: int) -> dict[str, list[str]]:
    """The requests that each page makes at once."""
    run = ["/runs/good", "/runs/good/events", f"/versions/{version}", "/feedback?run=good"]
    return {
        "shell": ["/me", "/inbox"],
        "runs": ["/runs", "/flows"],
        "runs, filtered, far back": [f"/runs?flow=orders&status=failed&before=run-{runs // 2}"],
        "runs, none matching": ["/runs?flow=flow-1&status=waiting"],
        "run": run,
        "step": ["/runs/good/steps/draft", "/runs/good/steps/draft/input"],
        "inbox": ["/inbox"],
        "flow": ["/flows", "/flows/orders"],
        "releases": ["/releases", "/releases/orders"],
        "dashboard": ["/figures", "/feedback", "/incidents"],
        "dashboard, one flow": ["/figures?flow=orders", "/feedback?flow=orders", "/incidents"],
        "chat": ["/flows", "/sessions"],
    }


async def seed(place: Place, client: Client, runs: int) -> str:
    (place.root / "workflows/orders.yaml").write_text(FLOW)
    version = (await client.releases.deploy("orders")).version
    async with Worker(client):
        made = [await client.run("orders", {"message": name}, id=name) for name in ("good", "bad", "large")]
    assert [run.status for run in made] == ["completed", "failed", "waiting"], made
    database = client.connection.database
    await database.fetch(_COPIES.format(runs=runs))
    # In parts, since a statement has a time limit and each new run takes a lock.
    for part in range(parts := runs // 2000 + 1):
        for statement in _SEED:
            await database.fetch(statement.format(f"WHERE substr(copies.id, 5)::int % {parts} = {part}"))
    await database.fetch("ANALYZE")
    began = time.process_time()
    while await count_runs(client.connection):
        pass
    print(f"Counting took {(time.process_time() - began) / runs * 1e6:.0f} µs of a worker's CPU for each run.")
    await database.fetch("VACUUM ANALYZE")
    return version


async def measure(place: Place, runs: int) -> bool:
    async with Client(place.root, notice=lambda line: None) as client:
        version = await seed(place, client, runs)
        headers = {"Authorization": f"Bearer {(await Tokens(client.connection).create('reader', ['view'])).secret}"}
        slowest = 0.0
        print(f"{'Page':28}{'median ms':>10}{'worst ms':>10}")
        with listen("127.0.0.1", 0) as listener:
            async with serving(client, listener) as url, httpx2.AsyncClient(headers=headers, trust_env=False) as http:
                for name, paths in pages(version, runs).items():
                    times = []
                    for _ in range(SAMPLES):
                        began = time.perf_counter()
                        answers = await asyncio.gather(*(http.get(f"{url}/api{path}") for path in paths))
                        times.append((time.perf_counter() - began) * 1000)
                        for answer in answers:
                            answer.raise_for_status()
                    slowest = max(slowest, statistics.median(times))
                    print(f"{name:28}{statistics.median(times):10.0f}{max(times):10.0f}")
    return slowest <= LIMIT_MS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100_000)
    runs = parser.parse_args().runs
    with ScriptedModel() as model, fresh_place(**model.env) as place:
        model.respond = lambda body: {"label": "order", "confidence": 0.9} if "response_format" in body else "Done."
        if not asyncio.run(measure(place, runs)):
            sys.exit(f"A page took over {LIMIT_MS} ms.")


if __name__ == "__main__":
    main()
