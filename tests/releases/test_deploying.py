"""The gate, canaries and what a flow's name stands for, on real servers."""

import asyncio
from datetime import timedelta
from unittest.mock import patch

import pytest

from perdure import wire
from perdure.errors import PerdureError
from perdure.releases.views import Watch
from perdure.starter.choosing import in_canary
from perdure.starter.timetable import Schedule
from perdure.store.database import Database
from tests.kit.cli import perdure_json
from tests.kit.project import until

REVIEW = 'review: {type: approval, title: "Send {{ order }}?", if: order > 0}'
FLOW = f"""
inputs: {{n: integer}}
nodes:
  order: {{type: tool, tool: kit.echo, args: {{value: "{{{{ inputs.n }}}}"}}}}
  {REVIEW}
  send: {{type: tool, after: review.approved, tool: kit.send, args: {{value: "{{{{ order }}}}"}}}}
outputs: {{by: v1}}
"""
UNGUARDED = FLOW.replace(REVIEW, "").replace("after: review.approved", "if: order > 0")
WRITER = """
inputs: {topic: string}
nodes:
  draft: {type: llm, prompt: "Write of {{ inputs.topic }}"}
  review: {type: approval, title: Send it?}
  send: {type: tool, after: review, tool: kit.send, args: {value: "{{ draft }}"}}
"""


def plain(said, inputs="{}"):
    return f"inputs: {inputs}\nnodes: {{one: {{type: value, value: {said}}}}}\noutputs: {{said: '{{{{ one }}}}'}}"


async def refusal(action):
    with pytest.raises(PerdureError) as raised:
        await action
    return raised.value.code


async def test_v1_runs_outlast_a_refused_v2_a_failing_v3_and_a_promoted_v4(project, client):
    releases = client.releases

    async def run_some(numbers):
        return await asyncio.gather(*(client.run("main", {"n": n}) for n in numbers))

    v1 = (await releases.deploy(project.flow(FLOW))).version
    async with project.working():
        done, *waiting = await run_some([1, 2, 3])
        await client.approve(done)
        await client.wait(done, to_end=True)
        await run_some([0] * 8)

        v2 = await releases.deploy(project.flow(UNGUARDED), by="ada")
        assert (v2.action, v2.report.runs, v2.report.refused) == ("refused", 11, 3)
        report = await releases.report("main", v2.id)
        assert {one.run for one in report.findings if one.kind == "approvals"} == {run.id for run in (done, *waiting)}
        assert (await client.run("main", {"n": 0})).version == v1

        # It fails only on inputs that no run has had yet, which the gate can't know.
        trap = "nodes:\n  trap: {type: tool, tool: kit.broken, if: inputs.n < 0}"
        v3 = await releases.deploy(
            project.flow(FLOW.replace("nodes:", trap)), canary=50, watch=Watch(min_runs=6, every=0.2)
        )
        assert (v3.action, v3.report.verdict) == ("canary", "passed")
        assert await refusal(releases.deploy(project.flow(UNGUARDED))) == "canary_open"

    sessions = [name for n in range(200) if in_canary(v3.version, name := f"s{n}", 50)][:6]
    tried = [await client.start("main", {"n": -1}, session=session) for session in sessions]
    spared = next(name for n in range(200) if not in_canary(v3.version, name := f"s{n}", 50))
    assert {run.version for run in tried} == {v3.version}
    assert (await client.start("main", {"n": -1}, session=spared)).version == v1
    assert (await releases.get("main")).canary.verdict == "too_few"

    # Another worker takes the watcher over.
    async with project.working():

        async def rolled_back():
            latest = (await releases.get("main")).changes[0]
            return latest.action == "rolled_back" and latest

        change = await until(rolled_back)
        assert (change.by, change.replaced, change.version) == ("canary watcher", v3.version, v1)
        assert change.reason.startswith("6 of its 6 runs failed, against 0 of ")
        assert (await client.run("main", {"n": -1})).version == v1

        v4 = await releases.deploy(project.flow(FLOW.replace("v1", "v4")), canary=10, watch=Watch(every=0.2))
        assert (await releases.deploy("main", canary=100)).action == "widened"
        assert (await client.run("main", {"n": 0})).outputs == {"by": "v4"}
        await releases.promote("main")
        await client.connection.temporal.get_workflow_handle(f"{client.task_queue}/canary/{v4.id}").result()

        for run in waiting:
            await client.approve(run)
            ended = await client.wait(run, to_end=True)
            assert (ended.version, ended.outputs) == (v1, {"by": "v1"})

    assert sorted(entry["value"] for entry in project.ledger("send")) == [1, 2, 3]
    states = {one.version: one.state for one in (await releases.get("main")).versions}
    assert states == {v1: "retired", v2.version: "refused", v3.version: "rolled_back", v4.version: "current"}
    assert (await releases.rollback("main")).version == (await client.resolve("main")).version == v1
    assert await refusal(releases.rollback("main")) == "no_previous"


async def test_the_gate_refuses_what_it_knows_and_never_passes_what_it_does_not(project, working, model):
    releases = working.releases

    async def gate(text, **options):
        return (await releases.deploy(project.flow(text), dry_run=True, **options)).report

    def kinds(report):
        return report.verdict, {one.kind for one in report.findings}

    assert (await releases.deploy(project.flow(WRITER))).report.verdict == "unjudged"
    model.script("Rain.")
    run, louder = await working.run("main", {"topic": "rain"}), WRITER.replace('"{{ draft }}"', '"{{ draft }}!"')
    assert kinds(await gate(louder)) == ("unjudged", {"unjudged"})
    await working.approve(run)
    await working.wait(run, to_end=True)
    await working.wait(await working.fork(run))

    same = await gate(WRITER)
    assert (same.verdict, same.runs, same.followed, same.same) == ("passed", 1, 1, 1)
    assert kinds(await gate(WRITER + "outputs: {text: '{{ draft }}'}")) == ("passed", {"changed"})
    stricter = await gate(WRITER.replace("topic: string", "topic: string, tone: string"))
    assert (stricter.verdict, stricter.findings[0].kind) == ("refused", "fails")

    reworded = WRITER.replace("Write of", "Tell of")
    blind = await gate(reworded)
    assert (blind.verdict, blind.followed, blind.unjudged) == ("unjudged", 0, 1)
    assert "no recorded reply" in blind.findings[0].message
    # No replay gets as far as the write, but the graph shows it.
    assert kinds(await gate(reworded.replace("after: review, ", ""))) == ("refused", {"unjudged", "approvals"})
    model.script("Rain.", "Snow.")
    assert kinds(await gate(reworded, live=True)) == ("passed", {"changed"})
    assert "write" in kinds(await gate(reworded, live=True))[1]

    case = project.write("workflows/main.cases/one.yaml", "inputs: {topic: sun}")
    failing = await gate(WRITER)
    assert (failing.verdict, len(failing.failed_cases)) == ("refused", 1)
    case.unlink()

    accepted = await releases.deploy(project.flow(louder), accept=True, by="ada", reason="Louder\0")
    kept = (await releases.get("main")).changes[0]
    assert (kept.action, kept.accepted, kept.by, kept.reason) == ("deployed", True, "ada", "Louder\0")
    (write,) = [one for one in (await releases.report("main", accepted.id)).findings if one.kind == "write"]
    assert (write.before["args"], write.after["args"]) == ({"value": "Rain."}, {"value": "Rain.!"})
    # What was accepted once is not held against the next version.
    assert (await gate("description: Loud\n" + louder)).verdict == "unjudged"
    assert len(project.ledger("send")) == 1

    await working.prune(timedelta(0))
    pruned = await releases.report("main", accepted.id)
    assert (pruned.refused, pruned.findings) == (1, [])


async def test_a_name_means_the_deployed_version_on_every_route(project, working):
    connection, file = working.connection, project.flow(plain("old"))
    await working.releases.deploy(file)
    first = await working.run("main", id=(once := f"{project.root.parent.name}-once"))
    project.flow(plain("new", "{size: {type: integer, default: 1}}"))
    assert (await working.run(file)).outputs == {"said": "new"}
    file.unlink()

    assert (await working.run("main")).outputs == {"said": "old"}
    child = connection.temporal.execute_workflow(
        wire.RUN, {"flow": "main"}, id=f"{once}-child", task_queue=connection.queue
    )
    assert await child == {"outputs": {"said": "old"}}
    await working.schedules.set("daily", Schedule(flow="main", every="1d"))
    await working.schedules.trigger("daily")

    async def scheduled():
        return [start.run for start in (await working.schedules.get("daily")).recent if start.status == "completed"]

    assert (await working.get((await until(scheduled))[0])).outputs == {"said": "old"}
    await working.schedules.remove("daily")

    await working.releases.deploy(project.flow(plain("new", "{size: {type: integer, default: 1}}")))
    assert (await working.start("main", id=once)).version == first.version

    project.flow(plain("spare"), "spare")
    await connection.database.fetch(
        "INSERT INTO perdure.incidents (queue, rule, flow, tier, runs, failed, fallback)"
        " VALUES ($1, 'failing', 'main', 1, 9, 9, 'spare')",
        connection.queue,
    )
    switched = await working.run("main", {"size": 2}, id=f"{once}-2")
    assert (switched.flow, switched.outputs) == ("spare", {"said": "spare"})
    assert (await working.run(file)).flow == (await working.start("main", id=once)).flow == "main"
    await connection.database.fetch("UPDATE perdure.incidents SET closed_at = now() WHERE queue = $1", connection.queue)
    assert (await working.run("main")).flow == "main"
    assert (await working.start("main", {"size": 2}, id=switched.id)).flow == "spare"


async def test_only_a_start_by_name_costs_a_query_more(project, client):
    await client.releases.deploy(file := project.flow(plain("one")))
    await client.releases.deploy(project.flow(plain("two")), canary=50)

    async def queries(flow):
        with patch.object(Database, "fetch", autospec=True, side_effect=Database.fetch) as fetch:
            await client.start(flow)
        return [call.args[1] for call in fetch.call_args_list]

    from_file = await queries(file)
    assert not any("releases" in query for query in from_file)
    assert len(await queries(client.load(file))) == len(from_file) == len(await queries("main")) - 1


async def test_a_live_gate_reads_memory_and_never_writes_it(project, working):
    flow = "nodes:\n  read: {type: memory, get: colour}\n  keep: {type: memory, set: {seen: '{{ read }}'}}"
    await working.releases.deploy(project.flow(flow))
    await working.wait(await working.start("main", user="ada"))
    await working.memory.set("size", "large", user="ada")
    change = await working.releases.deploy(project.flow(flow.replace("colour", "size")), live=True)
    assert (change.action, change.report.findings[0].after["set"]) == ("refused", {"seen": "large"})
    assert await working.memory.get("seen", user="ada") is None


async def test_a_live_test_shows_the_deployed_version_beside_the_file(project, client):
    deployed = await client.releases.deploy(project.flow(plain("old")))
    project.flow(plain("new"))
    project.write("workflows/main.cases/one.yaml", "expect: {outputs: {said: new}}")
    report = perdure_json(project, "test", "--live")
    assert (report["pass_rate"], report["against"]["pass_rate"], report["against"]["version"]) == (
        1,
        0,
        deployed.version,
    )


async def test_a_session_stays_on_its_side_of_a_canary(project, working):
    await working.releases.deploy(project.flow(plain("old", "{message: string}")))
    canary = await working.releases.deploy(project.flow(plain("new", "{message: string}")), canary=50)
    for inside in (True, False):
        session = next(name for n in range(200) if in_canary(canary.version, name := f"s{n}", 50) == inside)
        for message in ("Hello", "Again"):
            row = await working.sessions.start("main", {"message": message}, session=session, user="ada")
            assert (await working.wait(row.id)).outputs == {"said": "new" if inside else "old"}
