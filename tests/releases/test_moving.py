"""A waiting run changes its version only when a person asks, and only if its past is the same there."""

from collections import Counter

import pytest

from perdure import wire
from perdure.errors import PerdureError
from perdure.starter import deciding
from tests.kit.project import until

FLOW = """
nodes:
  first: {type: tool, tool: kit.put, args: {value: 1}, undo: {tool: kit.take_back}}
  big: {type: tool, tool: kit.text, args: {size: 3000}}
  each:
    type: map
    over: [a]
    after: [first, big]
    nodes:
      review: {type: approval, title: "Send {{ item }}?", quorum: 2, timeout: 1d}
      send: {type: tool, after: review, tool: kit.send, args: {value: "{{ item }}"}}
  news: {type: wait, event: news, after: each}
  more: {type: loop, after: news, max: 8, nodes: {one: {type: tool, tool: kit.echo}}}
outputs: {news: "{{ news }}"}
"""
NEWER = (
    FLOW.replace("nodes:", 'nodes:\n  twice: {type: value, value: "{{ big }}{{ big }}"}', 1)
    .replace("tool: kit.echo", "tool: kit.look")
    .replace("1d", "2d")
    .replace("outputs: {", 'outputs: {size: "{{ twice | length }}", ')
)


async def test_a_moved_run_keeps_its_past_and_goes_on_by_the_new_version(project, replayed):
    # Short executions, so that the run rolls over after it has moved.
    project.settings("[limits]\nhistory_events = 20")
    async with project.working() as client:
        releases = client.releases
        await releases.deploy(project.flow(FLOW))
        run, undone = await client.run("main"), await client.run("main")
        await client.send(run, "news", "early")
        await client.approve(run, by="ada")

        for old, new, why in (
            ("{value: 1}", "{value: 2}", "first: It writes something else"),
            ('value: "{{ item }}"', 'value: "{{ item }}!"', "review: Other calls stand behind it"),
            ("quorum: 2", "quorum: 1", "review: It shows people something else"),
            ("nodes:", "nodes:\n  extra: {type: tool, tool: kit.look}", "extra: the two versions"),
            ("nodes:", "inputs: {tone: string}\nnodes:", "tone"),
            ("1d", "1ms", "each.0.review"),
        ):
            await releases.deploy(project.flow(FLOW.replace(old, new, 1)), accept=True)
            with pytest.raises(PerdureError, match=f"can't move.*{why}"):
                await releases.move(run)

        newer = await releases.deploy(project.flow(NEWER), accept=True)
        row = await client.connection.row(run.id)
        stale = wire.Move(version=newer.version, by="x", seq=row.seq - 1, program="{}", state="{}").encode()
        for body in (b"[]", stale):
            await deciding.signal(client.connection, row, wire.MOVE, body)

        async def refusals():
            return [entry.refused for entry in await client.audit(run) if entry.refused] == ["malformed", "stale"]

        await until(refusals)
        assert (await client.get(run)).version == run.version

        moved = await releases.move(run, by="grace")
        assert (moved.version, moved.status) == (newer.version, "waiting")
        assert (moved.waiting[0].deadline - run.waiting[0].deadline).total_seconds() == pytest.approx(86_400, abs=30)
        assert [entry.by for entry in await client.audit(run) if entry.action == "moved"] == ["grace"]
        await releases.move(undone)

    async with project.working() as client:
        assert (await client.approve(run, by="ada")).code == "repeated"
        await client.approve(run, by="bob")
        ended = await client.wait(run, to_end=True)
        assert (ended.version, ended.outputs) == (newer.version, {"size": 6000, "news": "early"})
        await replayed(client, ended)
        with pytest.raises(PerdureError, match="It is completed"):
            await client.releases.move(run, run.version)
        await client.cancel(undone)
        await client.wait(undone, to_end=True)
    calls = Counter(entry["tool"] for entry in project.ledger())
    assert calls == {"put": 2, "text": 2, "send": 1, "look": 8, "take_back": 1}
