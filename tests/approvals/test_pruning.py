"""Pruning, and runs that Temporal has forgotten."""

import asyncio
import json
from datetime import timedelta

import pytest
from temporalio.service import RPCError

from perdure import InvalidError, PerdureError
from perdure.starter import pruning, starting
from perdure.store import pruning as tables
from tests.kit.project import until

FLOW = """
inputs: {letter: string, ask: boolean?}
nodes:
  send: {type: tool, tool: kit.put, args: {value: "{{ inputs.letter }}"}}
  review: {type: approval, after: send, if: "{{ inputs.ask == true }}", title: Go}
outputs: {letter: "{{ send.put }}"}
"""
NOW = timedelta(0)


@pytest.fixture
def letter(tmp_path):
    """Large enough to be stored by reference, and shared with no other test."""
    return str(tmp_path) * 100


async def remains(client, row):
    """The tables of the whole schema that still name the run or its lineage."""
    database = client.connection.database
    query = """SELECT table_name, column_name FROM information_schema.columns
        WHERE table_schema = 'perdure' AND column_name IN ('run', 'lineage') AND table_name <> 'pruned'"""
    names = [row.id, row.origin.lineage]
    return {
        table
        for table, column in await database.fetch(query)
        if await database.value(f"SELECT true FROM perdure.{table} WHERE {column} = ANY($1)", names)
    }


async def fork_of(client, row, letter):
    about = {"lineage": row.origin.lineage, "forked_from": row.id}
    program = client.load("main")
    fork = await starting.record(client.connection, program, {"letter": letter, "ask": True}, run=None, **about)
    await starting.launch(client.connection, fork, program)
    return fork.id


async def test_an_old_run_goes_whole_and_its_id_starts_afresh(project, letter, tmp_path):
    project.settings("[limits]\nhistory_events = 20")
    flow, kept = project.flow(FLOW), tmp_path / "trail.jsonl"
    async with project.working() as client:
        run = await client.run(flow, {"letter": letter, "ask": True})
        await client.cancel(run)
        await client.wait(run)
        await client.wait(await client.retry(run))
        await client.approve(run, by="ada")
        await client.wait(run)
        row, trail = await client.connection.row(run.id), await client.audit(run.id)
        assert {"events", "turned_away", "requests", "journal", "memories", "owners"} <= await remains(client, row)

        assert (await client.prune(timedelta(hours=1))).runs == (await client.prune(NOW, flow="other")).runs == []
        assert (await client.prune(NOW, dry_run=True)).runs == [run.id]
        with pytest.raises(InvalidError, match="its runs were kept"):
            await client.prune(NOW, audit_file=tmp_path)
        pruned = await client.prune(NOW, audit_file=kept)
        assert (pruned.runs, await remains(client, row)) == ([run.id], set())
        assert pruned.value_bytes > 2 * len(letter)
        assert kept.read_text().splitlines() == [entry.model_dump_json() for entry in trail]

        async def no_history():
            temporal = client.connection.temporal
            return not (await temporal.count_workflows(f"WorkflowId = '{run.id}'")).count

        await until(no_history)
        assert (await client.run(flow, {"letter": letter}, id=run.id)).outputs == {"letter": letter}
    assert len({entry["key"] for entry in project.ledger()}) == 2


async def test_what_a_live_run_or_a_fork_needs_stays(project, working, letter, monkeypatch):
    monkeypatch.setattr(pruning, "BATCH", 2)
    monkeypatch.setattr(pruning, "FORGET_SECONDS", 0)
    flow = project.flow(FLOW)
    parent, *alone = [await working.run(flow, {"letter": letter}) for _ in range(4)]
    live = await working.run(flow, {"letter": letter, "ask": True})
    fork = await working.wait(await fork_of(working, await working.connection.row(parent.id), letter))
    assert (await working.prune(NOW)).runs == [run.id for run in alone]

    async with project.client() as uncached:
        for run in (live, fork):
            await uncached.approve(run)
            assert (await uncached.wait(run)).outputs == {"letter": letter}
    assert len(project.ledger()) == 5
    assert set((await working.prune(NOW)).runs) == {parent.id, live.id, fork.id}


async def test_a_retry_or_a_fork_that_loses_the_race_is_refused_and_one_that_wins_keeps_its_run(
    project, working, letter
):
    flow, connection = project.flow(FLOW), working.connection
    lost, won = [await working.run(flow, {"letter": letter, "ask": True}) for _ in range(2)]
    for run in (lost, won):
        await working.cancel(run)
        await working.wait(run)
    row, other = await connection.row(lost.id), await connection.row(won.id)
    before = await connection.database.value("SELECT now()")
    await working.retry(won)

    async def both_blocked():
        query = "SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND query LIKE '%perdure.runs%'"
        return await connection.database.value(query) >= 2

    lineages = [row.origin.lineage, other.origin.lineage]
    async with tables.removing(connection.database, connection.queue, before, lineages) as removal:
        racing = asyncio.gather(working.retry(lost), fork_of(working, row, letter), return_exceptions=True)
        await until(both_blocked)
    assert [removed.id for removed in removal.rows] == [lost.id]
    assert [error.code for error in await racing] == ["unknown_run"] * 2
    assert ((await working.wait(won)).status, len(project.ledger())) == ("waiting", 2)


async def test_inputs_that_no_run_came_to_own_go_once_they_are_old(project, working, letter):
    flow, database = project.flow(FLOW), working.connection.database
    run = await working.run(flow, {"letter": "short", "ask": True})
    with pytest.raises(PerdureError, match="exists"):
        await working.start(flow, {"letter": letter}, id=run.id)
    assert (await working.prune(NOW)).value_bytes == 0
    await database.fetch(
        """UPDATE perdure.owners SET since = since - interval '2 hours'
        WHERE key IN (SELECT key FROM perdure.blobs WHERE position($1 IN data) > 0)""",
        letter.encode(),
    )
    assert (await working.prune(NOW)).value_bytes > len(letter)


async def test_a_run_that_temporal_has_forgotten_can_be_read_audited_and_retried(project, working, letter, command):
    flow, inputs = project.flow(FLOW), {"letter": letter, "ask": True}
    run = await working.run(flow, inputs)
    await working.cancel(run, by="ada")
    run = await working.wait(run)
    await starting.await_close(working.connection, run.id)
    seen = (await working.get(run), await working.events(run), await working.audit(run.id))
    rows = [await working.connection.row(run.id)]
    await pruning.delete_executions(working.connection, rows)
    await pruning.await_forgotten(working.connection, rows)
    with pytest.raises(RPCError, match="not found"):
        await working.connection.temporal.get_workflow_handle(run.id).describe()

    assert (await working.get(run), await working.events(run), await working.audit(run.id)) == seen
    assert (await working.start(flow, inputs, id=run.id)).status == "cancelled"
    assert json.loads(await command("prune", "--older-than", "0s", "--dry-run", "--json"))["runs"] == [run.id]
    assert ((await working.wait(await working.retry(run))).status, len(project.ledger())) == ("waiting", 1)
