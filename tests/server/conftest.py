import pytest

from tests.server.kit import served


@pytest.fixture
async def server(working):
    """The project served in this process, with a worker and the scripted model."""
    async with served(working) as server:
        yield server


@pytest.fixture
async def api(server):
    """A caller who may do everything."""
    return await server.caller("admin", name="admin")
