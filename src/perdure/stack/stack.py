"""The services of one home."""

import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from perdure.errors import InvalidError, PerdureError, suggest
from perdure.stack import folders
from perdure.stack.daemon import Service
from perdure.stack.model import Model
from perdure.stack.postgres import Postgres
from perdure.stack.programs import Notice, Programs
from perdure.stack.temporal import Temporal


def to_stderr(line: str) -> None:
    # One write, since two services report at once.
    sys.stderr.write(f"{line}\n")


class Stack:
    """Services are installed and started when first asked for, and run until `stop`, even after this process ends.

    Every method blocks. Any number of threads and processes may use one home at once.
    """

    def __init__(self, home: Path | None = None, notice: Notice = to_stderr) -> None:
        self.home = Path(home or folders.default_home()).expanduser().resolve()
        self._programs = Programs(folders.default_cache(), notice)
        self._daemons = {kind.name: kind(self.home, self._programs) for kind in (Temporal, Postgres, Model)}

    def temporal(self) -> str:
        """Temporal's address. The namespace is `default`."""
        return self._ensure("temporal")

    def postgres(self) -> str:
        """The URL of a database in which pgvector can be installed."""
        return self._ensure("postgres")

    def model(self) -> str:
        """The base URL of an OpenAI-compatible server. Its model is named `small`, and it needs no key."""
        return self._ensure("model")

    def ensure_services(self) -> tuple[str, str]:
        """Temporal's address and the database's URL, starting both at once."""
        with ThreadPoolExecutor(1) as pool:
            database = pool.submit(self.postgres)
            return self.temporal(), database.result()

    def status(self) -> list[Service]:
        with self._explained():
            return [daemon.status() for daemon in self._daemons.values()]

    def stop(self, *names: str) -> None:
        """Stop the named services, or all, and wait for them to end. Their data stays."""
        for name in names:
            if name not in self._daemons:
                raise InvalidError("unknown_service", f"There is no service '{name}'. {suggest(name, self._daemons)}")
        with self._explained(), ThreadPoolExecutor() as pool:
            for stopping in [pool.submit(self._daemons[name].stop) for name in names or self._daemons]:
                stopping.result()

    def program(self, name: str) -> Path:
        """The path of `temporal`, `psql`, `pg_dump` or another of the stack's programs."""
        with self._explained():
            return self._programs.find(name)

    def _ensure(self, name: str) -> str:
        with self._explained():
            return self._daemons[name].ensure()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise PerdureError(
                "stack_unusable",
                f"The embedded stack cannot work: {error}. Its data is in {self.home} (set by PERDURE_HOME) "
                f"and its programs are in {self._programs.cache} (set by PERDURE_CACHE).",
            ) from None
