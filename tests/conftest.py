import os
import signal

import pytest

from perdure.stack import Stack
from perdure.testing import ScriptedModel
from tests.kit.project import Project

OUTSIDE_SETTINGS = ("PERDURE_", "TEMPORAL_", "OPENAI_", "OTEL_")
KEPT = ("PERDURE_CACHE", "PERDURE_CONDA_CHANNEL", "PERDURE_REQUIRE_BROWSER")


def pytest_configure():
    # No test may reach the developer's own servers or spend their key.
    for name in list(os.environ):
        if name.startswith(OUTSIDE_SETTINGS) and name not in KEPT:
            del os.environ[name]
    # Started in the background, this process ignores Ctrl-C, and so would every command that a test interrupts.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def shared_stack(tmp_path_factory):
    """Real Temporal and Postgres. A test that stops or kills them takes `own_stack` instead."""
    stack = Stack(tmp_path_factory.mktemp("home"), notice=lambda line: None)
    yield stack
    stack.stop()


@pytest.fixture(scope="session")
def small_model(shared_stack):
    return shared_stack.model()


@pytest.fixture
def model(monkeypatch):
    """A scripted server as the default model."""
    with ScriptedModel() as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture
def project(shared_stack, tmp_path, monkeypatch):
    """An empty project with a task queue of its own, on the shared stack."""
    monkeypatch.setenv("PERDURE_HOME", str(shared_stack.home))
    monkeypatch.setenv("TEST_LEDGER", str(tmp_path / "ledger.jsonl"))
    with Project(tmp_path / "project") as project:
        yield project


@pytest.fixture
def own_stack(project, tmp_path, monkeypatch):
    """Moves the project to a stack that no other test uses. Name it before `client`."""
    stack = Stack(tmp_path / "home", notice=lambda line: None)
    monkeypatch.setenv("PERDURE_HOME", str(stack.home))
    yield stack
    project.stop_processes()
    stack.stop()


@pytest.fixture
async def client(project):
    """A client with no worker."""
    async with project.client() as client:
        yield client


@pytest.fixture
async def working(project, model):
    """A client with a worker in this process. To give it settings, use `project.working()`."""
    async with project.working() as client:
        yield client
