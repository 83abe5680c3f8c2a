"""An argument of the wrong type is named in an error of ours."""

from datetime import timedelta

import pytest

from perdure import InvalidError, Worker

FLOW = "inputs: {n: {type: integer, default: 1}}\nnodes: {v: {type: value, value: 1}}"


async def test_each_mistake_is_named(project, working):
    flow = project.flow(FLOW)
    run = await working.run(flow)
    for said, mistake in {
        "'limit' of Client.runs can't be negative": lambda: working.runs(limit=-1),
        "'limit' of Client.requests must be int, not str": lambda: working.requests(limit="5"),
        "'by' of Client.start must be str or None, not int": lambda: working.start(flow, by=5),
        "'flow' of Client.start must be": lambda: working.run(None),
        "'inputs' of Client.start must be Mapping or None": lambda: working.start(flow, "x"),
        "'run' of Client.get must be str or Run": lambda: working.get(None),
        "'timeout' of Client.wait must be float or None": lambda: working.wait(run, timeout=timedelta(seconds=1)),
        "'older_than' of Client.prune must be timedelta": lambda: working.prune("30d"),
        "'set' of Client.fork": lambda: working.fork(run, set=[1]),
        "'after' of Client.watch": lambda: working.watch(run, after="1"),
        "'limit' of Sessions.list must be int": lambda: working.sessions.list(limit="5"),
        "'grace' of Worker can't be negative": lambda: Worker(working, grace=-1),
    }.items():
        with pytest.raises(InvalidError, match=said):
            await mistake()
    assert [found.id for found in await working.runs()] == [run.id]


async def test_a_fault_with_right_arguments_is_not_blamed_on_them(client, monkeypatch):
    monkeypatch.setattr("perdure.store.runs.page", None)
    with pytest.raises(TypeError):
        await client.runs(limit=5, status="failed")
