"""The programs that the stack runs, and the cache that holds them."""

import hashlib
import itertools
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from perdure.errors import InvalidError, PerdureError, suggest
from perdure.stack import folders

Notice = Callable[[str], None]

# A conda prefix cannot be renamed into place, so it counts as installed only once this file is in it.
COMPLETE = ".complete"
PROGRESS_SECONDS = 15


@dataclass(frozen=True)
class Bundle:
    """Packages from conda-forge that are installed together."""

    name: str
    title: str
    specs: tuple[str, ...]
    programs: tuple[str, ...]


TEMPORAL = Bundle("temporal", "Temporal", ("temporalio-cli >=1.7,<1.8",), ("temporal",))
POSTGRES = Bundle(
    "postgres",
    "PostgreSQL and pgvector",
    ("postgresql >=18,<19", "pgvector >=0.8,<0.9"),
    ("postgres", "initdb", "pg_ctl", "pg_isready", "psql", "pg_dump", "pg_dumpall", "pg_restore", "createdb", "dropdb"),
)
# Builds for Apple silicon use Metal and are not named cpu*. Elsewhere the name keeps gigabytes of CUDA out.
LLAMA = Bundle(
    "llama", "llama.cpp", ("llama.cpp" if sys.platform == "darwin" else "llama.cpp * cpu*",), ("llama-server",)
)
BUNDLES = {program: bundle for bundle in (TEMPORAL, POSTGRES, LLAMA) for program in bundle.programs}


class Programs:
    def __init__(self, cache: Path, notice: Notice) -> None:
        self.cache = cache
        self.notice = notice

    def find(self, name: str) -> Path:
        if name not in BUNDLES:
            raise InvalidError("unknown_program", f"The stack has no program '{name}'. {suggest(name, BUNDLES)}")
        return self.install(BUNDLES[name]) / "bin" / name

    def install(self, bundle: Bundle) -> Path:
        """The bundle's prefix, installed first if need be."""
        cache = self.cache
        if bundle is POSTGRES and folders.is_root() and not folders.open_to_all(cache):
            cache = folders.ROOT_CACHE
        digest = hashlib.sha256(repr(bundle.specs).encode()).hexdigest()[:8]
        prefix = cache / f"{bundle.name}-{digest}"
        if not (prefix / COMPLETE).exists():
            self.notice(f"Installing {bundle.title} from conda-forge into {prefix} (first use only)")
            advice = "set PERDURE_CONDA_CHANNEL to a mirror of conda-forge, or PERDURE_CACHE to another folder"
            self.download(bundle.title, "perdure.stack.install", [str(prefix), *bundle.specs], advice)
        return prefix

    def download(self, title: str, module: str, arguments: list[str], advice: str) -> None:
        """Run a module that fills the cache.

        In a process of its own it stops at Ctrl-C, gives its memory back, and writes files that any user can read.
        """
        with subprocess.Popen(
            [sys.executable, "-P", "-m", module, *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
            umask=0o022,
        ) as child:
            for seconds in itertools.count(PROGRESS_SECONDS, PROGRESS_SECONDS):
                try:
                    said, crash = child.communicate(timeout=PROGRESS_SECONDS)
                    break
                except subprocess.TimeoutExpired:
                    self.notice(f"Still installing {title} ({seconds} s)")
        if child.returncode:
            cause = said.strip() or crash.strip().rpartition("\n")[2] or f"exit status {child.returncode}"
            raise PerdureError(
                "install_failed",
                f"Could not install {title}: {cause}\n"
                f"Check the network and the free disk space, then run the command again. You can also {advice}.",
            )
