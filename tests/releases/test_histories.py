"""Runs that earlier code recorded must replay on this code, in a cold process."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from perdure.core.node import KINDS
from tests.kit.project import REPO

FILES = sorted((Path(__file__).parent / "histories").glob("*.json"))
REPLAY = """
import asyncio, json, pathlib, sys
from perdure.releases import export, histories, replaying

async def faults(file):
    recording = export.read(pathlib.Path(file))
    assert recording.histories and not export.forgotten(recording)
    trace = await replaying.replay(recording)
    return await histories.check_histories(recording) + replaying.disagreements(recording, trace)

print(json.dumps({file: asyncio.run(faults(file)) for file in sys.argv[1:]}))
"""


@pytest.mark.parametrize("seed", ["0", "1", "4242"])
def test_recorded_histories_replay_under_any_hash_seed(seed):
    environment = {**os.environ, "PYTHONHASHSEED": seed}
    done = subprocess.run(
        [sys.executable, "-P", "-c", REPLAY, *FILES], env=environment, capture_output=True, timeout=120
    )
    assert done.returncode == 0, done.stderr.decode()
    assert json.loads(done.stdout) == {str(file): [] for file in FILES}


def test_every_node_kind_and_turn_of_a_run_has_a_history():
    import perdure.nodes  # noqa: F401

    texts = [file.read_text() for file in FILES]
    events = [event for text in texts for event in json.loads(text)["events"]]
    recorded = {event["type"] for event in events if event["kind"] == "step_finished"}
    shipped = {kind for kind, node in KINDS.items() if node.__module__.startswith("perdure.nodes")}
    assert shipped - recorded == set(), "Add a scenario to record_histories.py, and record it."
    assert {"step_undone", "cancel_requested", "moved"} <= {event["kind"] for event in events}
    assert any(event.get("attempt") == 2 for event in events)
    assert any("CONTINUED_AS_NEW" in text for text in texts)
    assert not any(str(REPO) in text for text in texts)
