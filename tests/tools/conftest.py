import sys
from textwrap import dedent

import pytest

from perdure.config import Config
from perdure.errors import CallError
from perdure.tools.toolbox import Toolbox


class Box(Toolbox):
    async def call(self, kind, key="key-1", **request):
        return await (await self.prepare(kind, request)).run(key)

    async def failure(self, kind, **request):
        """The error of a call that passes its checks and fails when it runs."""
        action = await self.prepare(kind, request)
        with pytest.raises(CallError) as raised:
            await action.run("key-1")
        return raised.value

    async def refusal(self, kind, **request):
        with pytest.raises(CallError) as raised:
            await self.prepare(kind, request)
        assert not raised.value.unknown
        return raised.value


@pytest.fixture
async def toolbox(tmp_path, monkeypatch):
    """Makes toolboxes for a project in `tmp_path`, from settings."""
    monkeypatch.delenv("PERDURE_ENV", raising=False)
    made = []

    def make(**settings):
        made.append(Box(Config(root=tmp_path, **settings)))
        return made[-1]

    yield make
    for box in made:
        await box.close()


@pytest.fixture
def write_module(tmp_path, monkeypatch):
    """Writes Python files into the project, and forgets their imports afterwards."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    packages = set()

    def write(path, source, header="from perdure.tools.decorator import ToolError, idempotency_key, tool\n"):
        file = tmp_path / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(header + dedent(source).lstrip("\n"))
        packages.update(part.removesuffix(".py") for part in path.split("/"))
        return file

    before = set(sys.modules)
    yield write
    for name in set(sys.modules) - before:
        if name.partition(".")[0] in packages:
            del sys.modules[name]
