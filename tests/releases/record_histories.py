"""Records the runs in histories/ anew: `python -m tests.releases.record_histories`.

Only do so for a new scenario, or before a first release. An old history that fails means that open runs would too.
"""

import asyncio
import os
import re
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

from perdure.releases import export
from perdure.stack import Stack
from perdure.starter import connection
from perdure.starter.starting import await_close
from perdure.testing import Say, ScriptedModel
from tests.kit.project import Project

FOLDER = Path(__file__).parent / "histories"
BY = "recorder"
# It names the paths of whoever records.
STACK_TRACE = re.compile(rb'"stackTrace":"(?:[^"\\]|\\.)*"')
SUB = "inputs: {n: integer}\nnodes: {twice: {type: value, value: '{{ inputs.n * 2 }}'}}\noutputs: {n: '{{ twice }}'}"
FLOWS = {
    "calls": """
        nodes:
          sort: {type: classify, text: Hello, labels: {hello: A greeting}, ends: otherwise}
          write: {type: llm, after: sort.hello, prompt: Write}
          helper: {type: agent, after: write, prompt: Look, tools: [kit.look]}
          page: {type: http, url: "http://127.0.0.1:PORT/v1/models"}
          sum: {type: code, code: "n + 1", args: {n: "{{ page.status }}"}}
        outputs: {said: "{{ helper }}", sum: "{{ sum }}"}
        """,
    "shapes": """
        nodes:
          each: {type: map, over: [1, 2], nodes: {sub: {type: flow, flow: sub, inputs: {n: "{{ item }}"}}}}
          pick: {type: branch, cases: {many: each | length > 1}, ends: otherwise}
          big: {type: tool, after: pick.many, tool: kit.text, args: {size: 2100}}
          either: {type: join, of: [big]}
        outputs: {size: "{{ either | length }}"}
        """,
    "waits": """
        nodes:
          nap: {type: wait, for: 10ms}
          news: {type: wait, after: nap, event: news}
          name: {type: ask, title: "Who told of {{ news }}?"}
          review: {type: approval, title: "Thank {{ name }}?", timeout: 1d}
        """,
    "recall": """
        nodes:
          find: {type: retrieve, knowledge: notes, query: colour, semantic_weight: 0}
          keep: {type: memory, set: {colour: "{{ find[0].text }}"}}
          colour: {type: memory, after: keep, get: colour}
          tell: {type: say, text: "I noted: {{ colour }}"}
        """,
    "move": """
        nodes:
          review: {type: approval, title: Go on?}
          last: {type: value, after: review, value: old}
        """,
    "rollover": "nodes: {each: {type: loop, max: 20, nodes: {one: {type: tool, tool: kit.echo}}}}",
    "cancel-undo": """
        nodes:
          put: {type: tool, tool: kit.put, undo: {tool: kit.take_back}}
          review: {type: approval, after: put, title: Keep it?}
        """,
    "retry": """
        nodes:
          first: {type: tool, tool: kit.look}
          second: {type: tool, after: first, tool: kit.broken, args: {until: fixed}}
        """,
}


async def steer(project, client, name, run):
    if name == "waits":
        await client.send(run, "news", "rain", by=BY)
        await client.answer(await client.wait(run), "Ada", by=BY)
        await client.approve(await client.wait(run), by=BY)
    elif name == "cancel-undo":
        await client.cancel(run, by=BY)
    elif name == "move":
        await client.releases.deploy(project.flow(FLOWS[name].replace("old", "new"), name), by=BY)
        await client.approve(await client.releases.move(run, by=BY), by=BY)
    elif name == "retry":
        project.open_gate("fixed")
        await client.retry(run, by=BY)


async def record(project, model, name):
    port = model.url.split(":")[2].removesuffix("/v1")
    limits = "[limits]\nhistory_events = 20" * (name == "rollover")
    project.settings(f'task_queue = "recorded"\n[http]\nallow_hosts = ["127.0.0.1"]\n{limits}')
    if name == "calls":
        model.script({"label": "hello", "confidence": 1}, "Text.", Say(calls=[("look", {"value": 1})]), "Done.")
    async with project.working() as client:
        if name == "recall":
            await client.knowledge.add_texts("notes", {"note": "The colour is teal."})
        flow = project.flow(FLOWS[name].replace("PORT", port), name)
        await steer(project, client, name, await client.wait(await client.start(flow, id=name, user=BY, by=BY)))
        run = await client.wait(name, to_end=True)
        assert run.status == ("cancelled" if name == "cancel-undo" else "completed"), run.error
        await await_close(client.connection, name)
        recording = await export.record(client.connection, name)
    FOLDER.mkdir(exist_ok=True)
    (FOLDER / f"{name}.json").write_bytes(STACK_TRACE.sub(b'"stackTrace":""', export.dump(recording)) + b"\n")


def main(names):
    for variable in [name for name in os.environ if name.startswith(("TEMPORAL_", "PERDURE_DATABASE", "PERDURE_TASK"))]:
        del os.environ[variable]
    connect = connection.connect_temporal
    # Temporal's default identity is the name of the machine.
    anonymous = patch.object(connection, "connect_temporal", lambda settings: connect({**settings, "identity": BY}))
    with tempfile.TemporaryDirectory() as folder, ScriptedModel() as model, anonymous:
        Path(folder).chmod(0o755)
        os.environ.update(model.env, PERDURE_HOME=f"{folder}/home", TEST_LEDGER=f"{folder}/ledger.jsonl")
        project = Project(Path(folder) / "project")
        project.flow(SUB, "sub")
        try:
            for name in names or FLOWS:
                asyncio.run(record(project, model, name))
        finally:
            Stack().stop()


if __name__ == "__main__":
    main(sys.argv[1:])
