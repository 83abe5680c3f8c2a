"""A throwaway project with a stack of its own, and what its processes use."""

import os
import sqlite3
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unittest.mock import patch

import psutil

from perdure.stack import Stack

REPO = Path(__file__).parents[1]
_OUTSIDE = ("TEMPORAL_", "OPENAI_", "OTEL_", "LANGSMITH_", "LANGCHAIN_", "PERDURE_DATABASE_URL")
# Whole files, with indexes, out-of-line values and dead rows.
_TABLE_BYTES = "SELECT coalesce(sum(pg_total_relation_size(relid)), 0) FROM pg_stat_user_tables"


@dataclass
class Place:
    root: Path
    stack: Stack
    children: list[subprocess.Popen] = field(default_factory=list)

    def spawn(self, *arguments: str, python: str = sys.executable, **options: Any) -> subprocess.Popen:
        self.children.append(subprocess.Popen([python, *arguments], cwd=self.root, text=True, **options))
        return self.children[-1]

    def spawn_worker(self, first: str = "") -> subprocess.Popen:
        return self.spawn("-c", f"{first}\nimport perdure; perdure.run_worker()")

    def processes(self) -> dict[str, list[psutil.Process]]:
        """The running services by name, each with its children."""
        found = {service.name: psutil.Process(service.pid) for service in self.stack.status() if service.pid}
        return {name: [process, *process.children(recursive=True)] for name, process in found.items()}

    def postgres_bytes(self) -> int:
        return int(subprocess.check_output([self.stack.program("psql"), self.stack.postgres(), "-Atc", _TABLE_BYTES]))

    def temporal_bytes(self) -> int:
        for file in self.stack.home.rglob("temporal.db"):
            with closing(sqlite3.connect(f"file:{file}?mode=ro", uri=True)) as database:
                used = "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count"
                return database.execute(f"{used}, pragma_page_size").fetchone()[0]
        return 0


@contextmanager
def fresh_place(**variables: str) -> Iterator[Place]:
    """While it lasts, this process and its children see its stack, and none of the user's servers or keys."""
    with tempfile.TemporaryDirectory() as folder:
        root, home = Path(folder, "project"), Path(folder, "home")
        (root / "workflows").mkdir(parents=True)
        (root / "perdure.toml").touch()
        kept = {name: value for name, value in os.environ.items() if not name.startswith(_OUTSIDE)}
        place = Place(root, Stack(home, notice=lambda line: None))
        with patch.dict(os.environ, kept | variables, clear=True, PERDURE_HOME=str(home), PYTHONPATH=str(REPO)):
            try:
                yield place
            finally:
                for child in place.children:
                    child.kill()
                    child.wait()
                place.stack.stop()


def cpu_seconds(processes: list[psutil.Process]) -> float:
    """With that of children which have ended."""
    total = 0.0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def memory_bytes(processes: list[psutil.Process]) -> int:
    """Shared pages count once, where the system can tell."""
    total = 0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            memory = process.memory_full_info()
            total += getattr(memory, "pss", memory.uss)
    return total
