import os
import socket
from contextlib import asynccontextmanager

import pytest

from perdure.config import Config
from perdure.core.usage import Usage
from perdure.errors import CallError
from perdure.providers.models import ModelRequest, Models
from perdure.testing import ScriptedModel


class Asker:
    """Asks, and is the watcher of its own calls."""

    def __init__(self):
        self.opened = []
        self.shown, self.restarts, self.usages, self.slots = "", 0, [], []
        self.configure()

    def configure(self, local=None, **models):
        self.models = Models(Config(models=models), local)
        self.opened.append(self.models)

    async def __call__(self, prompt="hello", *, timeout=None, last_attempt=False, **fields):
        messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
        request = ModelRequest(messages, **fields)
        return await self.models.ask(request, self, timeout=timeout, last_attempt=last_attempt)

    async def failure(self, *args, **fields):
        with pytest.raises(CallError) as raised:
            await self(*args, **fields)
        return raised.value

    @property
    def usage(self):
        return sum(self.usages, Usage())

    def text(self, delta):
        self.shown += delta

    def restart(self):
        self.shown = ""
        self.restarts += 1

    def used(self, usage):
        self.usages.append(usage)

    @asynccontextmanager
    async def slot(self, model_name):
        self.slots.append(model_name)
        yield


@pytest.fixture(autouse=True)
def no_model_settings(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "PERDURE_MODEL")):
            monkeypatch.delenv(name)


@pytest.fixture
def server(no_model_settings, monkeypatch):
    with ScriptedModel() as model:
        for name, value in model.env.items():
            monkeypatch.setenv(name, value)
        yield model


@pytest.fixture
def other():
    with ScriptedModel() as model:
        yield model


@pytest.fixture
def dead_url():
    """A port that we hold and do not listen on."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}/v1"


@pytest.fixture
async def ask():
    asker = Asker()
    yield asker
    for models in asker.opened:
        await models.close()
