"""Text from a worker in one process to a reader in another."""

import pytest

from perdure.testing import Say
from tests.kit.project import until

ANSWER = "the whole answer comes word by word"
FLOW = """
    defaults: {retry: {delay: 10ms, jitter: 0s}}
    nodes:
      first: {type: llm, prompt: One.}
      a: {type: agent, after: first, prompt: Two., tools: kit.look, max_result_chars: 100, long_results: summarize}
"""


def shown(updates):
    """What a reader has on its screen for each call."""
    texts = {}
    for update in updates:
        if update.kind == "text":
            texts[update.call] = texts.get(update.call, "")[: update.offset] + update.text
    return texts


@pytest.fixture
async def run(project, model, client):
    project.spawn_worker()
    await until(client.workers)
    slowly = {"chunk_delay": 0.08}
    model.script(
        Say("broken halfway through", cut=True, **slowly),
        Say("first of all", **slowly),
        Say("let me look", calls=[("look", {"value": "v" * 200, "gate": "read"})], **slowly),
        Say("a summary for the agent", **slowly),
        Say(ANSWER, **slowly),
    )
    return await client.start(project.flow(FLOW))


async def test_text_streams_once_for_each_call_and_a_failed_attempt_is_kept_nowhere(project, client, run):
    updates = []
    async for update in client.watch(run):
        updates.append(update)
        if shown(updates).get("a:1") == "let me look":
            project.open_gate("read")
    assert shown(updates) == {"first": "first of all", "a:1": "let me look", "a:2": ANSWER}
    by_attempt = {}
    for update in (update for update in updates if update.kind == "text" and update.call == "first"):
        by_attempt[update.attempt] = by_attempt.get(update.attempt, "") + update.text
    assert by_attempt[2] == "first of all" and "broken halfway through".startswith(by_attempt.get(1, ""))
    history = await client.connection.temporal.get_workflow_handle(run.id).fetch_history()
    assert not any(b"halfway" in event.SerializeToString() for event in history.events)


async def test_a_reader_that_reconnects_catches_up_and_gets_no_finished_text_again(project, client, run):
    before = []
    async for update in client.watch(run):
        before.append(update)
        if (update.kind, update.call) == ("call", "a:1"):
            break
    project.open_gate("read")
    await client.wait(run)
    later = [update async for update in client.watch(run, after=before[-1].seq)]
    assert shown(later) == {"a:2": ANSWER}
    assert [update.seq for update in before + later if update.seq] == [u.seq for u in await client.events(run)]
