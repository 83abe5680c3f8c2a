"""What a long agent stores, and whether it outlives its workers.

    python -m benchmarks.agent_storage [TURNS ...] [--kills N] [--context BYTES|all] [--queued]

Each run has a stack of its own and a scripted model. Every turn calls one tool, which gives 4 KB of random text.
`--queued` sends every call through the task queue, as slow calls go, which takes more history.
"""

import argparse
import asyncio
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from benchmarks.place import fresh_place
from perdure import Client
from perdure.testing import Say, ScriptedModel

TOOL = '''
import base64, random
from pathlib import Path

from perdure import tool

@tool(effect="read")
async def page(number: int) -> str:
    """Read one page."""
    with Path("calls.txt").open("a") as calls:
        print(number, file=calls)
    return (str(number) + " " + base64.b64encode(random.Random(number).randbytes(3072)).decode())[:4096]
'''
FLOW = """
name: reader
nodes:
  read: {{type: agent, prompt: Read every page., tools: pages.page, max_turns: 1000000, context: {context}}}
outputs: {{answer: "{{{{ read }}}}"}}
"""
ALL_SLOW = "from unittest.mock import patch; patch('perdure.activities.calls.SHORT_SECONDS', -60).start(); "
# Whole files, with indexes, out-of-line values and dead rows.
TABLE_BYTES = """SELECT sum(pg_total_relation_size(oid))::bigint FROM pg_class
    WHERE relnamespace = 'perdure'::regnamespace AND relkind = 'r'"""


@dataclass
class Figures:
    answer: str
    tool_calls: int
    seconds: float
    executions: int
    history_bytes: int
    postgres_bytes: int


async def measure(folder: Path, turns: int, kills: int = 0, context: str = "200000", queued: bool = False) -> Figures:
    """Runs on the stack of PERDURE_HOME, which nothing else may be using."""
    (folder / "pages.py").write_text(TOOL)
    (folder / "reader.yaml").write_text(FLOW.format(context=context))
    reached = 0

    def respond(body: dict) -> Say:
        nonlocal reached
        last = body["messages"][-1]
        if "tools" not in body:
            return Say("The pages so far held nothing of note. " * 20)
        reached = int(last["content"].split()[1]) if last["role"] == "tool" else 0
        if reached == turns:
            return Say(f"Read {reached} pages.")
        return Say(calls=[("page", {"number": reached + 1})])

    with ScriptedModel(record=False) as model:
        model.respond = respond

        def start_worker() -> subprocess.Popen:
            command = [sys.executable, "-c", ALL_SLOW * queued + "import perdure; perdure.run_worker()"]
            return subprocess.Popen(command, cwd=folder, env={**os.environ, **model.env})

        async with Client(folder) as client:
            worker = start_worker()
            try:
                while not await client.workers():
                    if worker.poll() is not None:
                        raise RuntimeError("The worker did not start.")
                    await asyncio.sleep(0.05)
                database = client.connection.database
                before, began = await database.value(TABLE_BYTES), time.monotonic()
                run = await client.start(folder / "reader.yaml")
                ending = asyncio.create_task(client.wait(run))
                for kill in range(1, kills + 1):
                    while reached < turns * kill // (kills + 1) and not ending.done():
                        await asyncio.sleep(0.005)
                    worker.kill()
                    worker.wait()
                    worker = start_worker()
                run = await ending
                seconds = time.monotonic() - began
                sizes = await history_sizes(client, run.id)
                stored = await database.value(TABLE_BYTES) - before
            finally:
                worker.kill()
                worker.wait()
    calls = len((folder / "calls.txt").read_text().split())
    return Figures(run.outputs.get("answer", str(run.error)), calls, seconds, len(sizes), sum(sizes), stored)


async def history_sizes(client: Client, run: str) -> list[int]:
    """The bytes of each execution's history, the last first."""
    sizes: list[int] = []
    execution = None
    while execution != "":
        handle = client.connection.temporal.get_workflow_handle(run, run_id=execution)
        events = [event async for event in handle.fetch_history_events(wait_new_event=True)]
        sizes.append(sum(event.ByteSize() for event in events))
        execution = events[0].workflow_execution_started_event_attributes.continued_execution_run_id
    return sizes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("turns", type=int, nargs="*", default=[100, 200, 400, 1000])
    parser.add_argument("--kills", type=int, default=2)
    parser.add_argument("--context", default="200000")
    parser.add_argument("--queued", action="store_true")
    options = parser.parse_args()
    print("| Turns | Tool calls made | Executions | History, MB | Postgres, MB | KB a turn | Seconds |")
    print("| --- " * 7 + "|")
    for turns in options.turns:
        with fresh_place() as place:
            found = asyncio.run(measure(place.root, turns, options.kills, options.context, options.queued))
        if found.answer != f"Read {turns} pages.":
            sys.exit(f"The agent did not finish: {found.answer}")
        print(
            f"| {turns:,} | {found.tool_calls:,} | {found.executions} | {found.history_bytes / 1e6:.2f} "
            f"| {found.postgres_bytes / 1e6:.2f} | {(found.history_bytes + found.postgres_bytes) / turns / 1e3:.1f} "
            f"| {found.seconds:.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
