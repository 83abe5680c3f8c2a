"""Real runs are exported, and then made again with no server."""

import json
from pathlib import Path

import pytest

from perdure.errors import InvalidError, PerdureError
from perdure.releases import export, histories, replaying
from perdure.releases.inspecting import Inspector
from perdure.stack import Stack
from perdure.starter.starting import await_close
from perdure.store import log
from tests.kit.project import until

PAYING = """
inputs: {message: string}
nodes:
  claim: {type: llm, prompt: "How much? {{ inputs.message }}", output: {amount: number}}
  big: {type: tool, tool: kit.text, args: {size: 5000}}
  review: {type: approval, title: Pay?, data: {amount: "{{ claim.amount }}"}, timeout: 3d}
  pay: {type: tool, tool: kit.pay, args: {amount: "{{ review.data.amount }}"}}
outputs: {paid: "{{ pay.paid }}", size: "{{ big | length }}"}
"""


@pytest.fixture
async def paid(project, model, working):
    model.script({"amount": 40})
    run = await working.run(project.flow(PAYING), {"message": "forty\0"})
    await working.approve(run, by="lead", data={"amount": 25})
    run = await working.wait(run)
    await await_close(working.connection, run.id)
    return run


async def faults_of(content):
    recording = export.parse(json.dumps(content).encode(), Path("run.json"))
    trace = await replaying.replay(recording)
    return await histories.check_histories(recording) + replaying.disagreements(recording, trace)


async def test_a_replay_shows_each_steps_input_and_output_and_calls_nothing(paid, working, project, model, replayed):
    recording, trace = await replayed(working, paid)
    assert (trace.status, trace.outputs, len(recording.histories)) == ("completed", {"paid": 25, "size": 5000}, 1)
    assert (len(model.requests), len(project.ledger())) == (1, 2)

    reports = {}
    for step in ("claim", "pay"):
        inspector = Inspector(recording.program, step)
        reports[step] = await inspector.report(await replaying.replay(recording, inspector))
    (call,) = reports["claim"]["calls"]
    assert (call["request"]["messages"], call["reply"]) == (model.requests[0]["messages"][-1:], {"amount": 40})
    assert reports["claim"]["state"] == {"inputs": {"message": "forty\0"}}
    assert reports["pay"]["reads"]["review"]["by"] == "lead"
    assert reports["pay"]["state"]["claim"] == {"amount": 40}
    assert (reports["pay"]["calls"][0]["request"]["args"], reports["pay"]["result"]) == ({"amount": 25}, {"paid": 25})
    with pytest.raises(InvalidError, match="Did you mean 'claim'"):
        await Inspector(recording.program, "clam").report(trace)


async def test_a_tampered_recording_fails(paid, working):
    dumped = export.dump(await export.record(working.connection, paid.id))

    def changed(change):
        change(content := json.loads(dumped))
        return content

    def reply(content):
        next(r for r in content["results"].values() if r["call"] == "claim")["outcome"]["value"]["is"]["amount"] = 41

    def decision(content):
        next(event for event in content["events"] if event["kind"] == "decision")["decision"] = "rejected"

    def history(content):
        for event in content["histories"][0]["events"]:
            event.get("workflowExecutionSignaledEventAttributes", {})["signalName"] = "other"

    assert await faults_of(json.loads(dumped)) == []
    for change in (
        reply,
        decision,
        history,
        lambda content: content["origin"]["inputs"]["is"].update(message="fifty"),
        lambda content: content["summary"]["outputs"]["is"].update(paid=1),
        lambda content: content["values"].clear(),
    ):
        assert await faults_of(changed(change))
    for change, cause in (
        (lambda content: content.update(program=content["program"].replace("How much", "What")), "flow has been"),
        (lambda content: content.update(values=dict.fromkeys(content["values"], '"y"')), "value .* has been changed"),
        (lambda content: content.update(format=2), "newer Perdure"),
        (lambda content: content.pop("origin"), "origin: Field required"),
        (lambda content: content["histories"][0].update(events=[]), "not a Temporal history"),
    ):
        with pytest.raises(InvalidError, match=cause):
            await faults_of(changed(change))


async def test_an_export_works_after_temporal_has_forgotten_the_run(paid, project, tmp_path, monkeypatch, replayed):
    forgetful = Stack(tmp_path / "other", notice=lambda line: None)
    try:
        monkeypatch.setenv("PERDURE_DATABASE_URL", Stack().ensure_services()[1])
        monkeypatch.setenv("PERDURE_HOME", str(forgetful.home))
        async with project.client() as client:
            recording, trace = await replayed(client, paid)
            assert (recording.histories, export.forgotten(recording), trace.outputs) == ([], 1, paid.outputs)
            with pytest.raises(PerdureError, match="no longer has the whole history"):
                await histories.rebuild_log(client.connection, paid.id)
    finally:
        forgetful.stop()


async def test_a_lost_log_is_rebuilt_from_history(project, replayed):
    project.settings("[limits]\nhistory_events = 20")
    flow = project.flow("""
        nodes:
          each: {type: loop, max: 30, nodes: {look: {type: tool, tool: kit.look, args: {value: "{{ round }}"}}}}
          first: {type: approval, title: "After {{ each }}?"}
          review: {type: approval, after: first, title: Sure?}
        """)
    async with project.working() as client:
        await client.approve(run := await client.run(flow))
        run, database = await client.wait(run), client.connection.database
        before = await log.read(database, run.id)
        assert len(histories.executions_of(before)) > 1
        async with database.transaction() as connection:
            # Loses rows as a partial restore would, with no trigger firing.
            await connection.execute("SET LOCAL session_replication_role = replica")
            await connection.execute("DELETE FROM perdure.events WHERE run = $1", run.id)
        await database.fetch("DELETE FROM perdure.requests WHERE run = $1", run.id)
        assert (await client.get(run)).waiting == []

        assert await histories.rebuild_log(client.connection, run.id) >= len(before)
        assert (await log.read(database, run.id))[: len(before)] == before
        assert (await client.get(run)).waiting == run.waiting
        await client.approve(run)
        assert (await replayed(client, await client.wait(run)))[1].status == "completed"


async def test_failures_undos_and_a_retry_replay(project, working, replayed):
    flow = project.flow("""
        nodes:
          soft: {type: tool, tool: kit.broken, args: {value: 0}}
          rescue: {type: value, after: soft.error, value: "{{ errors.soft.message }}"}
          nap: {type: wait, after: rescue, for: 10ms}
          news: {type: wait, after: nap, event: news}
          review: {type: approval, title: "{{ news }}?"}
          put: {type: tool, after: review, tool: kit.put, args: {value: 1}, undo: {tool: kit.take_back}}
          hard: {type: tool, after: put, tool: kit.broken, args: {value: 1, until: fixed}}
        """)
    run = await working.run(flow)
    assert [gap.kind for gap in (await replayed(working, run))[1].gaps] == ["event"]
    await working.send(run, "news", "rain")
    await working.approve(await working.wait(run))
    _, trace = await replayed(working, await working.wait(run))
    assert (trace.status, trace.error.node, trace.calls[-1].id) == ("failed", "hard", "put:undo")

    project.open_gate("fixed")
    recording, trace = await replayed(working, await working.wait(await working.retry(run)))
    assert (trace.status, len(recording.histories), trace.requests["review"].outcome) == ("completed", 2, "approved")


@pytest.mark.parametrize("decision", ["done", "again", "fail", None])
async def test_a_write_of_unknown_outcome_replays(project, working, replayed, decision):
    run = await working.run(project.flow("nodes: {line: {type: tool, tool: kit.drop_line}}"))
    if decision:
        await working.decide(run, decision, data="by hand" if decision == "done" else None)
        run = await working.wait(run)
    _, trace = await replayed(working, run)
    assert (trace.status, list(trace.requests)) == (run.status, ["line:outcome1"])


async def test_expiry_a_deadline_a_pause_and_a_cancellation_replay(project, working, replayed):
    flow = project.flow("""
        nodes:
          soon: {type: approval, title: Soon?, timeout: 50ms, ends: expired}
          slow: {type: loop, deadline: 50ms, fallback: late, nodes: {inner: {type: ask, title: Well?}}}
          last: {type: approval, after: [soon.expired, slow], title: Last?}
          never: {type: tool, after: last, tool: kit.send}
        """)
    run = await working.start(flow)

    async def asks_last():
        return [request.node for request in (await working.get(run)).waiting] == ["last"]

    await until(asks_last)
    await working.pause(run)
    await working.approve(run)
    assert "never" not in (await replayed(working, await working.wait(run)))[1].steps
    await working.cancel(run)
    _, trace = await replayed(working, await working.wait(run, to_end=True))
    assert (trace.status, trace.path, trace.calls) == ("cancelled", ["soon.expired", "slow"], [])


async def test_a_failure_that_races_other_branches_replays(project, working, replayed):
    flow = project.flow("""
        inputs: {bad: integer}
        nodes:
          each:
            type: map
            over: "{{ range(12) | list }}"
            nodes:
              look: {type: tool, tool: kit.echo, args: {value: "{{ item }}"}}
              fail: {type: tool, if: look == inputs.bad, tool: kit.broken}
              more: {type: tool, tool: kit.text, args: {size: 3000, seed: "s{{ look }}"}}
              size: {type: value, value: "{{ more | length }}"}
        """)
    for run in [await working.start(flow, {"bad": bad}) for bad in (0, 5, 11)]:
        assert (await replayed(working, await working.wait(run)))[1].status == "failed"
