"""Encryption, and backup and restore."""

import asyncio
import json
import secrets
import subprocess

import pytest
from temporalio.converter import DataConverter
from temporalio.worker import Worker as TemporalWorker

from perdure import InvalidError
from perdure.config import Config
from perdure.encryption import VARIABLE, Keys, Pinned, data_converter
from perdure.releases import export, histories
from perdure.secrets import Redactor
from perdure.stack import Stack
from perdure.stack.backup import restore
from perdure.starter.timetable import Schedule
from perdure.starter.tokens import Tokens
from tests.kit.parent import Parent
from tests.kit.project import until

OLD, NEW = secrets.token_hex(32), secrets.token_hex(32)
FLOW = """
    inputs: {said: string}
    nodes:
      first: {type: llm, prompt: "{{ inputs.said }}"}
      quick: {type: llm, prompt: "again {{ first }}"}
      large: {type: tool, tool: kit.text, args: {size: 5000, seed: "{{ quick }}"}}
      mail: {type: tool, tool: kit.send, args: {value: "{{ large[:20] }}"}}
      review: {type: approval, after: mail, title: "{{ quick }}", data: {amount: 5}}
      pay: {type: tool, tool: kit.pay, args: {amount: "{{ review.data.amount }}"}}
    outputs: {said: "{{ large[:20] }}", paid: "{{ pay.paid }}"}
"""
WRITING = "nodes: {mail: {type: tool, tool: kit.send, args: {value: 1, gate: go}}}"
FAILING = """
    inputs: {said: string}
    nodes:
      flaky: {type: tool, tool: kit.flaky, args: {value: "{{ inputs.said }}"}, retry: {delay: 1ms, jitter: 1ms}}
      broken: {type: tool, tool: kit.broken, args: {value: "{{ flaky }}"}}
"""


def test_keys(monkeypatch):
    assert data_converter() is DataConverter.default
    monkeypatch.setenv(VARIABLE, OLD)
    old = Keys()
    stored = old.encrypt(b"a card number")
    assert b"card" not in stored
    assert [old.decrypt(data) for data in (stored, old.encrypt(b""), b"plain")] == [b"a card number", b"", b"plain"]
    with pytest.raises(InvalidError, match="has been altered"):
        old.decrypt(stored[:-1] + bytes([stored[-1] ^ 1]))

    monkeypatch.setenv(VARIABLE, NEW)
    with pytest.raises(InvalidError, match=f"key that is not set .id {old.current}"):
        Keys().decrypt(stored)
    monkeypatch.setenv(f"{VARIABLE}_2", OLD)
    assert Keys().decrypt(stored) == b"a card number"
    assert Keys().encrypt(b"a card number") != stored
    assert Keys().encrypt(Pinned(b"a card number", old.current)) == stored
    assert Keys().encrypt(Pinned(b"a hash", None)) == b"a hash"
    assert Redactor(Config()).data([OLD, NEW]) == ["[redacted]"] * 2

    monkeypatch.setenv(VARIABLE, "hunter2")
    with pytest.raises(InvalidError, match="64 hex digits") as refusal:
        Keys()
    assert "hunter2" not in str(refusal.value)


async def refusal(project):
    with pytest.raises(InvalidError) as refused:
        async with project.client():
            pass
    return refused.value.code


def command(project, *arguments, **env):
    process = project.spawn("-m", "perdure", *arguments, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    return process.communicate()[0].decode(), process.returncode


def files_with(folder, text):
    return [path for path in folder.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]


async def test_waiting_runs_outlast_encryption_a_new_key_and_a_restore(
    project, own_stack, model, monkeypatch, tmp_path
):
    flow, failing = project.flow(FLOW), project.flow(FAILING, "failing")
    async with project.working() as client:
        plain = await client.run(flow, {"said": "readable"})
        token = (await Tokens(client.connection).create("ada", ["view"])).secret
        monkeypatch.setenv(VARIABLE, OLD)
        assert await refusal(project) == "key_not_shared"

    async with project.working() as client:
        hidden = await client.run(flow, {"said": "mulberry"})
        failed = await client.run(failing, {"said": "mulberry"})
        assert failed.error.message.endswith("broken on mulberry")
        await client.schedules.set("yearly", Schedule(flow="main", cron="0 0 1 1 *", inputs={"said": "mulberry"}))
        assert (await client.schedules.get("yearly")).schedule.inputs == {"said": "mulberry"}
        await client.send(hidden, "unheard", "mulberry")
        raw = await client.connection.temporal.get_workflow_handle(hidden.id).fetch_history()
        async with TemporalWorker(temporal := client.connection.temporal, task_queue="parents", workflows=[Parent]):
            echo = project.flow("nodes: {it: {type: value, value: mulberry}}\noutputs: {it: '{{ it }}'}", "echo")
            arguments = [echo.stem, {}, client.task_queue]
            assert await temporal.execute_workflow(Parent.run, args=arguments, id="parent", task_queue="parents") == {
                "it": "mulberry"
            }
        writing = await client.start(project.flow(WRITING, "writing"))
        await until(lambda: len(project.ledger("send")) == 3)
        backup = tmp_path / "backup.zip"
        said, status = await asyncio.to_thread(command, project, "backup", str(backup))
        project.open_gate("go")
        assert status == 0, said
    await asyncio.to_thread(own_stack.stop)
    assert {path.relative_to(own_stack.home).parts[0] for path in files_with(own_stack.home, "again readable")} == {
        "temporal",
        "postgres",
    }
    assert files_with(own_stack.home, "mulberry") == files_with(own_stack.home, OLD) == []
    assert backup.stat().st_mode & 0o777 == 0o600

    with pytest.raises(InvalidError, match="already has data"):
        restore(own_stack, backup)
    restored = Stack(tmp_path / "restored", notice=lambda line: None)
    (damaged := tmp_path / "damaged.zip").write_bytes(backup.read_bytes()[:900] + b"x" * 9 + backup.read_bytes()[909:])
    with pytest.raises(InvalidError, match="is damaged"):
        restore(restored, damaged)
    monkeypatch.setenv("PERDURE_HOME", str(restored.home))
    try:
        said, status = command(project, "restore", str(backup))
        assert status == 0, said
        for wrong in ("", NEW):
            monkeypatch.setenv(VARIABLE, wrong)
            assert await refusal(project) == "no_key"
        monkeypatch.setenv(f"{VARIABLE}_2", OLD)
        async with project.working() as client:
            assert (await Tokens(client.connection).identify(token, "token")).name == "ada"
            decision = json.dumps({"request": "review", "decision": "approved", "by": "ada"})
            signal = ["workflow", "signal", "--workflow-id", hidden.id, "--name", "decision", "--input", decision]
            subprocess.run([restored.program("temporal"), *signal, "--address", restored.temporal()], check=True)
            await client.approve(plain)
            for run, word in ((plain, "readable"), (hidden, "mulberry")):
                assert (await client.wait(run, to_end=True)).outputs == {"said": f"again {word}again ", "paid": 5}
            # It was in mid-write when the backup was made.
            assert [request.kind for request in (await client.wait(writing)).waiting] == ["write"]
            exported = export.dump(await export.record(client.connection, hidden.id))
        # The markers of quick calls hold answers too.
        opened = [event.SerializeToString() for event in histories.parse(raw.to_json_dict()).events]
        assert any(b"core_local_activity" in event and b"again mulberry" in event for event in opened)
    finally:
        restored.stop()
    assert (len(model.requests), len(project.ledger("send")), len(project.ledger("pay"))) == (4, 3, 2)

    monkeypatch.delenv(VARIABLE)
    monkeypatch.delenv(f"{VARIABLE}_2")
    recording = export.parse(exported, tmp_path)
    assert (len(recording.histories), await histories.check_histories(recording)) == (1, [])
