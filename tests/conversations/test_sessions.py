"""Sessions on real Temporal and Postgres."""

import asyncio
from itertools import count

import pytest

from perdure import InvalidError, PerdureError
from perdure.releases.outside import Outside
from perdure.releases.recording import load
from perdure.store import sessions
from perdure.testing import Fail, Say
from perdure.testing.saving import case_of
from tests.conversations.conftest import CHAT, is_summary, talker
from tests.kit.project import until

pytestmark = pytest.mark.usefixtures("chatty")


async def test_questions_staff_naps_and_failures_in_one_conversation(project, working):
    async def say(text):
        return await working.chat("main", text, session="s", user="ada")

    asked = await say("book")
    assert (asked.status, [said.kind for said in asked.said]) == ("asking", ["say", "question"])
    answered = await say("3")
    assert (answered.run, answered.reply) == (asked.run, "Booked 3.")

    left = await say("book")
    other = await say("What time is it?")
    assert (other.run != left.run, other.reply) == (True, "re: What time is it?")
    assert (await working.get(left.run)).status == "completed"
    assert len(project.ledger("look")) == 2

    # Neither a colleague nor a long sleep holds up the conversation, and a message answers neither.
    waiting, napping, failed = await say("staff"), await say("nap"), await say("fail")
    assert (waiting.status, napping.status, failed.status, failed.error.node) == (
        "waiting",
        "waiting",
        "failed",
        "failing",
    )
    await working.answer(waiting.run, "I am here.", by="support")
    assert (await working.sessions.wait(waiting, to_end=True)).reply == "I am here."
    project.open_gate("mended")
    await working.wait(await working.retry(failed.run))

    # A question that was answered in the inbox no longer takes the next message.
    elsewhere = await say("book")
    await working.answer(elsewhere.run, 9)
    await working.wait(elsewhere.run)
    assert (await say("7\0")).reply == "re: 7\0"
    replies = [message.reply for message in await working.sessions.messages("s", user="ada", limit=5)]
    assert replies == ["I am here.", "", "it", "One moment.\n\nBooked 9.", "re: 7\0"]


async def test_a_reply_streams_and_a_broken_attempt_is_taken_back(project, working, model):
    project.flow(
        """
        inputs: {message: string}
        nodes:
          first: {type: say, text: Thinking.}
          secret: {type: llm, after: first, prompt: draft}
          answer: {type: llm, prompt: "{{ secret }}", retry: {delay: 0s, jitter: 0s}}
        outputs: {reply: "{{ answer }}"}
        """,
        "streaming",
    )
    streaming = asyncio.Event()
    loop = asyncio.get_running_loop()

    async def last(body):
        await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(streaming.wait(), loop))
        return Say("one two three", chunk_delay=0.05)

    model.script(Say("not for users", chunk_delay=0.05), Say("wrong start of it", chunk_delay=0.1, cut=True))
    model.respond, draft, drafts, whole = last, "", [], []
    async for update in working.sessions.watch(await working.sessions.send("streaming", "hi")):
        if update.kind == "text":
            drafts.append(draft := draft[: update.offset] + update.text)
            streaming.set()
        else:
            whole.append((update.kind, update.text))
    assert whole == [("say", "Thinking."), ("reply", "one two three"), ("done", "")]
    assert drafts[0].startswith("wrong")
    assert all("one two three".startswith(draft) or "wrong start of it".startswith(draft) for draft in drafts)


async def test_history_is_a_window_and_a_summary_and_a_fork_sees_the_same(working, model):
    seed = [{"role": "user", "content": "Hello, I am Ines Duarte, with order A-1742. 我叫王芳"}]
    seed += [{"role": role, "content": f"{role} {n}"} for n in range(8) for role in ("assistant", "user")]
    first = await working.sessions.wait(await working.sessions.send("main", "go", session="s", history=seed))
    summary, asked = model.requests
    assert is_summary(summary) and "A-1742" in summary["messages"][-1]["content"]
    assert len(asked["messages"]) == 2 * 8 + 1
    assert all(kept in asked["messages"][0]["content"] for kept in ("They chatted.", "Ines Duarte", "A-1742", "王芳"))

    # The second summary fails. It was due only after a whole window, and nothing that was known is lost.
    model.respond = lambda body: Fail(400) if is_summary(body) else talker(body)
    for number in range(9):
        await working.chat("main", f"ticket T-{number}0", session="s")
    assert [at for at, body in enumerate(model.requests) if is_summary(body)] == [0, 10]
    assert all(kept in model.requests[-1]["messages"][0]["content"] for kept in ("They chatted.", "A-1742", "T-00"))

    await working.wait(await working.fork(first.run, rerun=["answer"]))
    assert model.requests[-1]["messages"] == asked["messages"]


async def test_a_session_follows_a_deploy_whose_gate_replays_its_runs_and_a_run_saves_as_a_case(project, working):
    await working.releases.deploy("main")
    messages = [await working.chat("main", text, session="s") for text in ("hi", "book", "Who?")]
    async with Outside(working.config) as outside:
        for recording in await load(
            working.connection.database, [await working.connection.row(m.run) for m in messages]
        ):
            assert (await case_of(recording, outside)).expect.status == "completed"

    project.flow(CHAT.replace("Booked", "Reserved"))
    await working.chat("main", "book", session="t")
    await working.releases.deploy("main", accept=True)
    assert (await working.chat("main", "1", session="t")).reply == "Booked 1."
    project.flow(CHAT.replace("Booked", "Not deployed"))
    await working.chat("main", "book", session="t")
    assert (await working.chat("main", "2", session="t")).reply == "Reserved 2."


async def test_two_senders_and_a_killed_worker_lose_and_double_nothing(project, client):
    project.flow(
        """
        inputs: {message: string}
        nodes:
          count: {type: memory, scope: session, get: count}
          noted:
            type: tool
            tool: kit.look
            args: {value: "{{ inputs.message }}", gate: "{{ 'g' if count == 2 else none }}"}
          more: {type: memory, after: noted, scope: session, set: {count: "{{ (count or 0) + 1 }}"}}
        outputs: {reply: "{{ more.count }}"}
        """,
        "counting",
    )

    async def sender(name):
        async with project.client() as own:
            # Each is sent twice, as by a client that never heard back.
            return [
                await own.sessions.send("counting", f"{name}{n // 2}", session="s", id=f"{name}{n // 2}")
                for n in range(8)
            ]

    sent = await asyncio.gather(sender("a"), sender("b"))
    project.spawn_worker()
    await until(lambda: len(project.ledger("look")) == 3)
    project.stop_processes()
    project.open_gate("g")
    async with project.working() as one, project.working():
        await one.sessions.wait(await one.sessions.message("s", 8))
    messages = await client.sessions.messages("s")
    assert [message.reply for message in messages] == [str(number) for number in range(1, 9)]
    assert list(dict.fromkeys(entry["value"] for entry in project.ledger("look"))) == [m.text for m in messages]
    assert all([m.number for m in own] == sorted(m.number for m in own) for own in sent)
    assert len(await client.runs()) == 8


async def test_each_move_can_be_made_again_by_a_worker_that_died_before_saving_it(project, working, model, monkeypatch):
    change, tries = sessions.change, count()

    async def forgetful(*arguments, **options):
        return bool(next(tries) % 2) and await change(*arguments, **options)

    monkeypatch.setattr(sessions, "change", forgetful)
    sent = [await working.sessions.send("main", text, session="s") for text in ("book", "2", "book", "Who?")]
    question = "One moment.\n\nHow many seats?"
    replies = [(await working.sessions.wait(message)).reply for message in sent]
    assert replies == [question, "Booked 2.", question, "re: Who?"]
    assert (len(await working.runs()), len(project.ledger("look")), len(model.requests)) == (3, 2, 2)
    assert [update.kind for update in await working.events((await working.runs())[-1])].count("decision") == 1


async def test_start_with_a_session_is_a_message_even_with_no_worker(project, client):
    first = await client.start("main", {"message": "book"}, session="s", id="first-of-" + client.task_queue)
    assert (await client.start("main", {"message": "book"}, session="s", id=first.id)).id == first.id
    with pytest.raises(PerdureError, match="stored in session 's'"):
        await client.start("main", {"message": "4"}, session="s")
    async with project.working():
        later = await client.wait(await client.start("main", {"message": "hi"}, session="s"))
    assert ((await client.get(first)).outputs, later.outputs) == ({"reply": "Booked 4."}, {"reply": "re: hi"})


async def test_bad_messages_are_refused_and_a_broken_flow_fails_only_its_own(project, client):
    project.flow("nodes: {a: {type: value, value: 1}}", "mute")
    send = client.sessions.send
    for flow, text, about, code in [
        ("mute", "hi", {}, "not_a_chat"),
        ("main", "x" * 70_000, {}, "too_large"),
        ("main", 7, {}, "invalid_input"),
        ("main", "hi", {"session": "a\0"}, "invalid_input"),
        ("main", "hi", {"user": ""}, "invalid_input"),
        ("main", "hi", {"inputs": {"extra": 1}}, "invalid_input"),
        ("main", "hi", {"history": [{"role": "system", "content": "x"}]}, "invalid_input"),
    ]:
        with pytest.raises(InvalidError) as refused:
            await send(flow, text, **about)
        assert refused.value.code == code
    assert await client.sessions.list() == []

    broken = project.flow("inputs: {message: string}\nnodes: {a: {type: value, value: 1}}", "soon_broken")
    doomed, fine = await send("soon_broken", "hi", session="s", id="1"), await send("main", "hi", session="s")
    with pytest.raises(PerdureError, match="another message"):
        await send("main", "other", session="s", id="1")
    broken.write_text("nodes: [")
    async with project.working():
        assert (await client.sessions.wait(fine)).reply == "re: hi"
    assert (await client.sessions.wait(doomed)).error.code == "invalid_flow"

    await asyncio.gather(*(send("main", "hi", session="flood") for _ in range(100)))
    with pytest.raises(PerdureError, match="100 messages unanswered"):
        await send("main", "hi", session="flood")


async def test_a_turn_in_a_session_of_ten_thousand_messages_reads_only_its_end(working, model):
    await working.chat("main", "hi", session="long")
    await working.connection.database.fetch(
        """WITH long AS (UPDATE perdure.sessions SET sent = 10000, handled = 10000 WHERE queue = $1 RETURNING key)
        INSERT INTO perdure.messages (session, number, id, sent, status)
        SELECT key, n, n,
            CASE WHEN n > 9800 THEN '{"text": "old", "flow": "main"}' ELSE 'unreadable' END::bytea, 'answered'
        FROM long, generate_series(2, 10000) AS n""",
        working.task_queue,
    )
    message = await working.chat("main", "still there?", session="long")
    assert (message.number, message.reply, len(model.requests[-1]["messages"])) == (10_001, "re: still there?", 17)
