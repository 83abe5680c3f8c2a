"""A throwaway project: its files, its worker processes and the ledger that its tools write."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
import textwrap
import time
from contextlib import asynccontextmanager
from pathlib import Path

from perdure import Client

REPO = Path(__file__).parents[2]
# Public data sets, which the repository does not hold. The tests that read them skip without it.
REFERENCE_DATA = Path(os.environ.get("REFERENCE_DATA", REPO / "reference-data"))


class Project:
    def __init__(self, root):
        self.root = root
        self.processes = []
        root.mkdir()
        self.settings("")

    def __enter__(self):
        return self

    def __exit__(self, *raised):
        self.stop_processes()

    def stop_processes(self):
        for process in self.processes:
            process.kill()
            process.wait()

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return path

    def settings(self, text):
        self.write("perdure.toml", textwrap.dedent(text) + '\n[tools]\npackages = ["tests"]\n')

    def flow(self, text, name="main"):
        """Write a flow. `kit.` is short for the module of test tools."""
        text = textwrap.dedent(text).replace("kit.", "tests.kit.tools.")
        return self.write(f"workflows/{name}.yaml", f"name: {name}\n{text}")

    def copy_examples(self):
        """The repository's own flows and tools. Run them in another process, since their modules are per project."""
        for folder in ("workflows", "activities"):
            shutil.copytree(
                REPO / folder, self.root / folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__")
            )

    def client(self):
        return Client(self.root, notice=lambda line: None)

    @asynccontextmanager
    async def working(self, **options):
        from perdure import Worker

        async with self.client() as client, Worker(client, **options):
            yield client

    def environment(self, **more):
        return {**os.environ, "PYTHONPATH": str(REPO / "tests" / "kit" / "path"), **more}

    def spawn(self, *arguments, env=None, **options):
        options = options or {"stdout": (log := (self.root / "processes.log").open("a")), "stderr": log}
        process = subprocess.Popen(
            [sys.executable, *arguments], cwd=self.root, env=self.environment(**env or {}), **options
        )
        self.processes.append(process)
        return process

    def spawn_worker(self, **env):
        return self.spawn("-c", "import perdure; perdure.run_worker()", env=env)

    def ledger(self, tool=None):
        """Every call that reached a test tool, as the tool itself wrote it down."""
        path = Path(os.environ["TEST_LEDGER"])
        entries = [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []
        return [entry for entry in entries if tool in (None, entry["tool"])]

    def open_gate(self, name):
        """Let go the test tools that wait at this gate."""
        Path(os.environ["TEST_LEDGER"]).with_name(f"gate-{name}").touch()


async def until(condition, seconds=60):
    """Wait for a plain or async condition, and give its value."""
    deadline = time.monotonic() + seconds
    while True:
        value = condition()
        if value := await value if asyncio.iscoroutine(value) else value:
            return value
        assert time.monotonic() < deadline, "the condition never came true"
        await asyncio.sleep(0.02)
