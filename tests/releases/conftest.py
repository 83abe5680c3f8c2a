from pathlib import Path

import pytest

from perdure.releases import export, histories, replaying


@pytest.fixture
def replayed():
    """Exports a run, reads the file back, and checks that it replays. Gives the recording and its trace."""

    async def check(client, run):
        recording = export.parse(export.dump(await export.record(client.connection, run.id)), Path("export.json"))
        trace = await replaying.replay(recording)
        assert replaying.disagreements(recording, trace) == []
        assert await histories.check_histories(recording) == []
        return recording, trace

    return check
