"""Runs through pipes, as scripts drive them."""

import json
from asyncio import to_thread

from tests.kit.cli import perdure, perdure_json

HOSTILE = "[bold]x[/] \x1b]0;title\x07\x1b[2J"


def test_a_run_shows_its_steps_and_keeps_text_as_text(project):
    project.flow("""
        inputs: {count: integer, about: {text: string, kept: boolean}}
        nodes:
          shaky:
            type: tool
            tool: kit.flaky
            args: {value: "{{ inputs.about.text }}"}
            retry: {delay: 10ms, jitter: 1ms}
          each:
            type: map
            over: "{{ range(inputs.count) | list }}"
            nodes: {inner: {type: value, value: "{{ item }}"}}
            result: "{{ inner }}"
          never: {type: value, if: "{{ not inputs.about.kept }}", value: 1}
        outputs: {text: "{{ shaky }}", total: "{{ each | sum }}"}
    """)
    project.write("in.json", json.dumps({"count": 1, "about": {"text": "", "kept": True}}))
    inputs = ["--input-file", "in.json", "--input", "count=300", "--input", f"about.text={HOSTILE}"]
    done = perdure(project, "run", "main", "--id", "one", *inputs)
    shown = perdure(project, "show", "one").stdout
    assert "text: [bold]x[/] \\x1b]0;title\\x07\\x1b[2J\ntotal: 44850\n" in done.stdout
    for text in (done.stderr, shown):
        assert "2 attempts" in text and "300 steps" in text and "inner" not in text and "\x1b" not in text
    assert "never: skipped" in shown

    again = perdure_json(project, "run", "main", "--id", "one", *inputs)
    assert (again["status"], again["outputs"], len(project.ledger())) == (
        "completed",
        {"text": HOSTILE, "total": 44850},
        2,
    )
    assert perdure_json(project, "show", "one", "--step", "each.7.inner")["result"] == 7
    assert "Did you mean 'shaky'?" in perdure(project, "show", "one", "--step", "shaki", status=1).stderr
    assert perdure(project, "runs").stdout.splitlines()[1].split()[:3] == ["one", "main", "completed"]


def test_a_failed_run_exits_1_and_retry_reuses_what_finished(project):
    project.flow("""
        nodes:
          first: {type: tool, tool: kit.look, args: {value: 1}}
          second: {type: tool, tool: kit.broken, args: {value: "{{ first }}", until: mended}}
    """)
    failed = perdure(project, "run", "main", "--id", "frail", status=1).stdout
    assert "Error in second" in failed and "perdure retry frail" in failed
    project.open_gate("mended")
    assert "reused" in perdure(project, "retry", "frail", "--by", "support").stderr
    assert "support" in [entry["by"] for entry in perdure_json(project, "audit", "frail")]
    assert len(project.ledger("look")) == 1


def test_a_decision_with_no_worker_is_queued_and_wait_carries_it_out(project):
    project.flow("""
        nodes:
          review: {type: approval, title: Pay it, data: {amount: 40}, approvers: lead, timeout: 1d}
          pay: {type: tool, after: review.approved, tool: kit.pay, args: {amount: "{{ review.data.amount }}"}}
    """)
    waiting = perdure(project, "run", "main", "--id", "bill")
    assert "perdure approve bill review" in waiting.stdout and "timers need `perdure up`" in waiting.stderr
    assert "amount: 40" in perdure(project, "approvals").stdout
    assert perdure_json(project, "approve", "bill", "--by", "other", status=1)["code"] == "not_approver"
    assert "revision 0" in perdure(project, "approve", "bill", "--by", "lead", "--revision", "3", status=1).stderr
    queued = perdure(project, "approve", "bill", "--by", "lead", "--set", "amount=25").stdout
    assert queued.startswith("Queued: review approved (amount: 25)") and "perdure wait bill" in queued
    assert project.ledger() == []
    assert perdure_json(project, "wait", "bill")["status"] == "completed"
    assert [entry["value"] for entry in project.ledger("pay")] == [25]


async def test_answer_and_send_serve_every_kind_of_request(project, model, working):
    project.flow("""
        budget: {calls: 1}
        nodes:
          size: {type: ask, title: How many, output: integer}
          kind: {type: classify, text: hm, labels: {bill: Money}, confirm_below: 0.9, ends: [bill, otherwise]}
          more: {type: llm, after: kind.bill, prompt: again}
          line: {type: tool, tool: kit.drop_line}
          parcel: {type: wait, event: arrived}
        outputs: {all: "{{ [size, more, line, parcel] }}"}
    """)
    model.script({"label": "bill", "confidence": 0.5})
    run = await working.run("main")

    async def answer(kind, *words, status=0):
        (request,) = [one for one in (await working.wait(run)).waiting if one.kind == kind]
        return await to_thread(perdure, project, "answer", run.id, request.id, *words, status=status)

    assert "is not integer" in (await answer("ask", "lots", status=2)).stderr
    assert (await answer("ask", "7")).stdout.startswith("Counted")
    await answer("confirm", "yes")
    await answer("budget", "raised", "--set", "calls=5")
    await answer("write", "done", "--result", "by hand")
    await to_thread(perdure, project, "send", run.id, "arrived", '{"kg": 2}')
    assert (await working.wait(run)).outputs == {"all": [7, "again", "by hand", {"kg": 2}]}


def test_a_sleeping_run_outlives_a_timeout_and_can_be_paused_and_cancelled(project):
    project.flow("nodes: {nap: {type: wait, for: 1d}}")
    run = perdure(project, "start", "main").stdout.strip()
    perdure(project, "pause", run)
    paused = perdure(project, "wait", run).stdout
    assert "is paused" in paused and f"perdure resume {run}" in paused
    perdure(project, "resume", run)
    late = perdure(project, "wait", run, "--timeout", "1s", status=1).stderr
    assert "The time is up" in late and "timers need" in late
    assert perdure_json(project, "cancel", run, "--by", "support")["status"] == "cancelled"
    assert "support" in [entry["by"] for entry in perdure_json(project, "audit", run)]


async def test_a_later_approver_is_told_of_an_edit(project, working):
    run = await working.run(project.flow("nodes: {pay: {type: approval, title: Pay 10, data: {n: 10}, quorum: 2}}"))
    await working.approve(run, by="ada", data={"n": 9000})
    assert "by ada, after the title was written" in (await to_thread(perdure, project, "approvals")).stdout
