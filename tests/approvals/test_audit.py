"""The audit trail: what it holds, how it is exported, and that it only grows."""

import csv
import io
import json
from datetime import UTC, datetime

import asyncpg
import pytest

from perdure import InvalidError, wire
from perdure.starter.audit import Entry, as_csv
from perdure.store import log

FLOW = """
inputs: {letter: string}
nodes:
  review: {type: approval, title: "Pay?", data: {amount: 40, letter: "{{ inputs.letter }}"}, quorum: 2}
  pay: {type: tool, after: review.approved, tool: kit.pay, args: {amount: "{{ review.data.amount }}"}}
  confirm: {type: tool, after: pay, tool: kit.broken, args: {until: mended}}
"""
LETTER = "长信\0" * 2000


async def test_the_trail_says_who_saw_and_changed_what_across_a_retry(project, working):
    run = await working.wait(await working.start(project.flow(FLOW), {"letter": LETTER}, by="sam"))
    await working.approve(run, run.waiting[0], by="ada", data={"amount": 25}, comment="too much")
    await working.approve(run, run.waiting[0], by="bo")
    await working.approve(run, by="bo")
    await working.wait(run)
    await working.reject(run, "review", by="cy")
    project.open_gate("mended")
    await working.wait(await working.retry(run, by="di"))

    trail = await working.audit(run.id)
    assert [(entry.action, entry.by, entry.outcome, entry.refused) for entry in trail if entry.action != "retried"] == [
        ("started", "sam", None, None),
        ("asked", None, None, None),
        ("decision", "ada", "approved", None),
        ("decision", "bo", "approved", "stale"),
        ("decision", "bo", "approved", None),
        ("closed", "bo", "approved", None),
        ("ended", None, "failed", None),
        ("decision", "cy", "rejected", "not_open"),
        ("carried", "bo", "approved", None),
        ("ended", None, "completed", None),
    ]
    assert [entry.by for entry in trail if entry.action == "retried"] == ["di"]
    started, asked, edit, _, vote = trail[:5]
    assert (started.data, asked.details["effects"][0]["args"]) == ({"letter": LETTER}, {"amount": 40})
    assert (edit.saw, edit.data, edit.comment) == ({"amount": 40, "letter": LETTER}, {"amount": 25}, "too much")
    assert (vote.saw["amount"], vote.revision, edit.details["bound"], vote.details["bound"]) == (25, 1, True, False)
    (carried,) = [entry for entry in trail if entry.action == "carried"]
    assert ([vote["by"] for vote in carried.details["votes"]], carried.data) == (["ada", "bo"], {"amount": 25})


async def test_a_time_range_spans_the_runs_of_one_project(project, working):
    flow = project.flow(FLOW)
    first, second = [await working.run(flow, {"letter": "x"}) for _ in range(2)]
    since = datetime.now(UTC)
    await working.approve(second, by="ada")
    await working.approve(first, by="bo")
    until = datetime.now(UTC)
    await working.approve(first, by="cy")
    trail = await working.audit(since=since, until=until)
    assert [(entry.run, entry.by) for entry in trail] == [(second.id, "ada"), (first.id, "bo")]
    assert {entry.run for entry in await working.audit()} == {first.id, second.id}
    with pytest.raises(InvalidError, match="time zone"):
        await working.audit(since=datetime(2030, 1, 1))


def cell_for(comment):
    exported = as_csv([Entry(at=datetime.now(UTC), run="r", flow="f", action="decision", comment=comment)])
    assert exported.startswith(b"\xef\xbb\xbf")
    (row,) = csv.DictReader(io.StringIO(exported.decode("utf-8-sig"), newline=""))
    return row["comment"]


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1+1", "@SUM(A1)", " =1", "\t=1", "\r\n=1", "\u200b=1", "＝1"])
def test_no_csv_cell_runs_as_a_formula(text):
    assert cell_for(text) == f"'{text}"


@pytest.mark.parametrize("text", ['a,"b"\nc;=1', "同意 موافق 👍", "a = b"])
def test_other_text_comes_out_of_the_csv_as_it_went_in(text):
    assert cell_for(text) == text


async def test_no_statement_changes_the_trail_and_what_a_lost_worker_wrote_is_kept(project, client):
    async with project.working() as working:
        run = await working.run(project.flow(FLOW), {"letter": "x"})
        await working.approve(run, by="ada")
        await working.wait(run)
    database, row = client.connection.database, await client.connection.row(run.id)
    await log.record_act(database, run.id, {"by": "bo", "refused": "not_open"})
    (vote,) = await log.read(database, run.id, kinds=["decision"])

    async def write_over(fence, **changes):
        summary = {"status": "waiting", "carried": {"seq": vote["seq"]}}
        about = {"run": run.id, "flow": "main", "lineage": row.origin.lineage, "attempt": 1}
        batch = wire.Batch(**about, fence=fence, events=[vote | changes], summary=summary)
        await log.append(database, batch, durable=True)
        return [(entry.by, entry.superseded) for entry in await client.audit(run.id) if entry.seq == vote["seq"]]

    assert await write_over([1, 0, 0], by="cy") == [("ada", False)]
    assert await write_over([1, 0, 10_000], at=vote["at"] + 1) == [("ada", False)]
    assert await write_over([1, 0, 10_001], by="cy") == [("ada", True), ("cy", False)]
    for table in ("events", "turned_away", "superseded"):
        for statement in (f"UPDATE perdure.{table} SET data = '{{}}'", f"DELETE FROM perdure.{table}"):
            with pytest.raises(asyncpg.RestrictViolationError, match="append-only"):
                await database.fetch(f"{statement} WHERE run = $1", run.id)


async def test_the_command_prints_a_table_json_and_csv(project, working, command):
    run = await working.run(project.flow(FLOW), {"letter": "x"})
    await working.reject(run, by="张伟", comment="=cmd\x1b[2J")
    await working.wait(run)
    table = await command("audit", run.id)
    assert "张伟" in table and "\x1b" not in table
    assert json.loads(await command("audit", "--since", "1h", "--json"))[2]["comment"] == "=cmd\x1b[2J"
    rows = list(csv.DictReader(io.StringIO((await command("audit", "--csv")).removeprefix("\ufeff"))))
    assert (rows[2]["by"], json.loads(rows[2]["saw"])["amount"]) == ("张伟", 40)
    assert "not a time" in await command("audit", "--since", "yesterday", status=2)
