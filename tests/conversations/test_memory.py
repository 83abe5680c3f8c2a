"""Memory, the walls between users, and erasing one of them."""

import asyncio
from datetime import timedelta

import pytest
from temporalio.service import RPCError

from perdure import InvalidError, PerdureError
from tests.kit.project import until

KEEPER = """
inputs: {message: string, scope: {type: string, default: user}}
nodes:
  known: {type: memory, scope: "{{ inputs.scope }}", get: [last, other]}
  found: {type: memory, scope: "{{ inputs.scope }}", search: "{{ inputs.message }}"}
  gone: {type: memory, after: [known, found], scope: "{{ inputs.scope }}", delete: other}
  kept: {type: memory, after: gone, scope: "{{ inputs.scope }}", set: {last: "{{ inputs.message }}"}}
outputs: {reply: "{{ known.last }}/{{ known.other }}/{{ found | map(attribute='key') | join }}"}
"""


async def test_memory_crosses_sessions_and_never_users(project, working):
    project.flow(KEEPER)

    async def say(text, user, session, scope="user"):
        message = await working.chat("main", text, user=user, session=session, inputs={"scope": scope})
        return message.error.code if message.error else message.reply

    await working.memory.set("other", "green tea", user="ada")
    assert await say("tea", "ada", "s") == "null/green tea/other"
    assert await say("tea", "bo", "s") == "null/null/"
    assert await say("cake", "ada", "t") == "tea/null/"
    for user, session, scope, reply in [
        ("ada", "s", "session", "null/null/"),
        ("bo", "s", "session", "null/null/"),
        ("ada", "t", "session:s", "null/null/"),
        ("ada", "s", "project", "null/null/"),
        ("bo", "s", "project", "x/null/last"),
        (None, "s", "user", "no_user"),
        (None, "s", "tastes", "no_user"),
    ]:
        assert await say("x", user, session, scope) == reply
    assert [(s.id, s.messages) for s in await working.sessions.list(user="bo")] == [("s", 3)]
    with pytest.raises(PerdureError, match="no session 't' of user 'bo'"):
        await working.sessions.messages("t", user="bo")


async def test_search_ranks_in_any_script_and_limits_are_named(client):
    memory = client.memory
    for key, value in {"allergies": ["nuts"], "home": "我住在上海", "pet": "a cat\0", "car": "a red van"}.items():
        await memory.set(key, value, user="ada")
    for text, best in [("any allergy?", "allergies"), ("上海的天气", "home"), ("a CAT", "pet"), ("", "car")]:
        assert (await memory.search(text, user="ada"))[0].key == best
    assert await memory.search("zebra", user="ada") == []
    assert (await memory.delete("pet", user="ada"), await memory.delete("pet", user="ada")) == (True, False)
    for key, value, scope, code in [
        ("k", "x" * 20_000, "user", "too_large"),
        ("", 1, "user", "bad_key"),
        ("k", 1, "session", "no_session"),
    ]:
        with pytest.raises(InvalidError) as refused:
            await memory.set(key, value, user="ada", scope=scope)
        assert refused.value.code == code


async def tables_holding(database, words):
    """Looks in every column of every table, so that a table which is added later can't be forgotten."""
    query = """SELECT table_name, column_name, data_type FROM information_schema.columns
        WHERE table_schema = 'perdure' AND data_type IN ('bytea', 'text', 'jsonb')"""
    holding = set()
    for table, column, kind in await database.fetch(query):
        text = f"encode(\"{column}\", 'escape')" if kind == "bytea" else f'"{column}"::text'
        if await database.value(f"SELECT true FROM perdure.{table} WHERE strpos({text}, $1) > 0 LIMIT 1", words):
            holding.add(table)
    return holding


async def test_erasing_leaves_no_trace_of_one_user_and_all_of_another(project, working, model):
    project.flow("""
        inputs: {message: string}
        nodes:
          kept: {type: memory, set: {last: "{{ inputs.message[:99] }}"}}
          shared: {type: memory, scope: project, set: "{{ {run.user: inputs.message[:99]} }}"}
          short: {type: tool, tool: kit.echo, args: {value: "{{ inputs.message[:99] }}"}}
          cached: {type: llm, prompt: "{{ inputs.message }}", cache: 1h, history: 1}
          slow: {type: tool, if: "'slow' in cached", tool: kit.look, args: {value: "{{ cached }}", gate: g}}
          more: {type: ask, if: "'ask' in cached", title: "{{ cached[:99] }}"}
        outputs: {reply: "{{ cached }}"}
    """)
    database, secret = working.connection.database, "gone-for-good " * 300
    kept = await working.chat("main", "stays-here " * 300, session="s", user="bo")
    first = await working.chat("main", secret, session="s", user="erased-one")
    await working.chat("main", f"ask {secret}", session="s", user="erased-one")
    await working.wait(await working.fork(first.run, rerun=["cached"]))
    await working.wait(await working.start("main", {"message": secret}, user="erased-one"))
    await database.fetch(
        """INSERT INTO perdure.feedback (run, queue, flow, version, author, speaker, rating, comment)
        VALUES ($1, $2, 'main', '', 'site', 'erased-one', 'down', 'gone-for-good')""",
        *(kept.run, working.task_queue),
    )
    for text in (f"slow {secret}", secret):
        await working.sessions.send("main", text, session="busy", user="erased-one")
    await until(lambda: project.ledger("look"))
    await until(lambda: working.runs(flow="session-summary", status="completed"))
    expected = {"messages", "facts", "cache", "blobs", "journal", "events", "requests", "feedback"}
    assert await tables_holding(database, "gone-for-good") >= expected

    counted = await working.erase("erased-one", dry_run=True)
    assert (counted.sessions, counted.messages, counted.runs, counted.facts) == (2, 4, 6, 2)
    theirs = [run.id for run in await working.runs() if run.user == "erased-one"]
    erasing = asyncio.create_task(working.erase("erased-one"))

    async def paused():
        return any(run.paused and run.session == "busy" for run in await working.runs())

    await until(paused)
    project.open_gate("g")
    await erasing
    assert await tables_holding(database, "gone-for-good") | await tables_holding(database, "erased-one") == set()
    for run in theirs:
        with pytest.raises(RPCError):
            await working.connection.temporal.get_workflow_handle(run).describe()
    assert (await working.get(kept.run)).outputs["reply"] == kept.reply
    assert [fact.key for fact in await working.memory.search(scope="project")] == ["bo"]

    # A prune takes idle sessions, and leaves what a user's memory holds.
    await working.memory.set("note", 1, user="bo", scope="session", session="s")
    assert (await working.prune(timedelta(days=1))).sessions == 0
    assert (await working.prune(timedelta(0))).sessions == 1
    assert await working.memory.search(user="bo", scope="session", session="s") == []
    assert await working.memory.get("last", user="bo")
