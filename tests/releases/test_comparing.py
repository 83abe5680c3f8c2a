"""A real run, replayed on other versions of its flow."""

from perdure.releases import recording
from perdure.releases.comparing import compare_versions
from perdure.releases.outside import Outside
from perdure.releases.replaying import replay_against

FLOW = """
inputs: {message: string}
nodes:
  claim: {type: llm, prompt: "How much? {{ inputs.message }}", output: {amount: number}}
  review: {type: approval, title: Send?, data: {amount: "{{ claim.amount }}"}, timeout: 3d}
  send: {type: tool, after: review, tool: kit.send, args: {value: "{{ claim.amount }}"}}
  look: {type: tool, tool: kit.look, args: {value: 1}}
  tell: {type: tool, after: look, tool: kit.put, args: {value: a}}
outputs: {sent: "{{ send.sent }}"}
"""
PROMPT = ("How much?", "What sum?")
CHANGES = [
    ([("timeout: 3d", "timeout: 4d")], "same", [], []),
    ([PROMPT], "unjudged", ["prompt claim"], ["claim"]),
    ([PROMPT, ("value: a", "value: b")], "different", ["prompt claim", "write tell"], ["claim", "tell"]),
    ([("value: 1", "value: 2")], "unjudged", ["arguments look"], ["look"]),
    ([("after: review, ", "")], "different", ["approvals send", "request review"], []),
    ([("Send?", "Pay?")], "unjudged", ["request review"], ["review"]),
    ([("send.sent }}", "send.sent + 1 }}")], "different", ["outputs outputs"], []),
    ([("send.sent }}", "send.sent / 0 }}")], "different", ["status run"], []),
    ([("after: look,", "after: look, if: look > 1,")], "different", ["path tell", "write tell"], []),
    ([("message: string", "message: string, more: string")], "different", None, []),
]


async def test_each_kind_of_change_is_told_apart(project, model, working):
    model.script({"amount": 40})
    await working.approve(run := await working.run(project.flow(FLOW), {"message": "forty"}))
    await working.wait(run)
    (recorded,) = await recording.load(working.connection.database, [await working.connection.row(run.id)])
    ledger = project.ledger()
    for edits, verdict, differences, gaps in CHANGES:
        text = FLOW
        for old, new in edits:
            text = text.replace(old, new)
        program = working.load(project.flow(text))
        async with Outside(working.config) as outside:
            found = await replay_against(recorded, program, outside)
        assert (found.verdict, sorted(gap.id for gap in found.gaps)) == (verdict, gaps), edits
        if differences is None:
            assert found.newly_fails
        else:
            assert sorted(f"{one.kind} {one.place}" for one in found.differences) == differences
        assert len(compare_versions(recorded.program, program)) == len(edits)

    model.script({"amount": 40})
    async with Outside(working.config, live=True) as outside:
        found = await replay_against(recorded, working.load(project.flow(FLOW.replace(*PROMPT))), outside)
    assert (found.gaps, found.after.outputs, project.ledger()) == ([], {"sent": 40}, ledger)


async def test_dropping_an_approval_that_said_no_shows_as_an_unapproved_write(project, model, working):
    model.script({"amount": 40})
    await working.reject(run := await working.run(project.flow(FLOW), {"message": "forty"}))
    await working.wait(run)
    (recorded,) = await recording.load(working.connection.database, [await working.connection.row(run.id)])
    async with Outside(working.config) as outside:
        found = await replay_against(recorded, working.load(project.flow(FLOW.replace("after: review, ", ""))), outside)
    assert [one.place for one in found.of_kind("write", "approvals")] == ["send", "send"]
    assert project.ledger("send") == []
