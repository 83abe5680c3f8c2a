"""The life of one detached service: started once, found again by later commands, stopped on request."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar

import psutil
from filelock import FileLock

from perdure.cpu import taking_turns
from perdure.errors import PerdureError
from perdure.stack import folders, ports
from perdure.stack.programs import Programs

START_SECONDS = 120
STOP_SECONDS = 30
LOG_BYTES = 10 * 2**20
# Another process took a port first, or a killed Postgres's children have yet to release its memory.
PASSING_FAULTS = ("address already in use", "couldn't bind", "can't set", "is still in use")


@dataclass(frozen=True)
class Service:
    """A service as it stands. One that is stopped has no pid and no address."""

    name: str
    running: bool
    pid: int | None
    address: str | None
    ui_url: str | None
    log: Path


@dataclass(frozen=True)
class Record:
    """The last process started. `folder` is an inode: a copy of a home must not claim the original's processes."""

    pid: int = 0
    born: float = 0
    folder: int = 0
    ports: dict[str, int] = field(default_factory=dict)
    ready: bool = False
    version: int = 1


def birth(process: psutil.Process) -> float:
    # Linux derives a creation time from the time of boot, which moves whenever the clock is set.
    return process.create_time() - (psutil.boot_time() if sys.platform == "linux" else 0)


class Daemon(ABC):
    name: ClassVar[str]
    title: ClassVar[str]
    port_names: ClassVar[tuple[str, ...]] = ()
    stop_signal: ClassVar[signal.Signals] = signal.SIGTERM
    spares_a_core: ClassVar[bool] = False

    def __init__(self, home: Path, programs: Programs) -> None:
        self.programs = programs
        self.folder = home / self.name
        self.log = self.folder / "server.log"
        self._record_file = self.folder / "process.json"

    @abstractmethod
    def prepare(self, previous: Record) -> None:
        """Install programs and make the data ready. The service is not running."""

    @abstractmethod
    def command(self, chosen: dict[str, int]) -> list[str]: ...

    @abstractmethod
    def is_ready(self, record: Record) -> bool: ...

    @abstractmethod
    def address(self, record: Record) -> str: ...

    def ui_url(self, record: Record) -> str | None:
        return None

    def leftovers(self, previous: Record) -> list[psutil.Process]:
        """The children that outlived the service, which is not running."""
        return []

    def process_options(self) -> dict[str, Any]:
        # The caller's variables hold secrets, and settings (PG*, TEMPORAL_*, LLAMA_*) meant for other servers.
        environment = {"PATH": os.defpath, "HOME": str(self.folder), "LC_ALL": "C"}
        return {"cwd": self.folder, "env": environment, "stdin": subprocess.DEVNULL, "umask": 0o077}

    def ensure(self) -> str:
        """The service's address, once it answers."""
        record = self._read()
        if not (record.ready and self._process(record)):
            self.folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.folder.mkdir(mode=0o700, exist_ok=True)
            if folders.is_root() and self.folder.stat().st_uid != 0:
                # Files that root wrote there would lock the owner out.
                raise PerdureError(
                    "start_failed", f"{self.folder} belongs to another user. Run as that user, or set PERDURE_HOME."
                )
            with self._lock():
                record = self._read()
                # A process that is alive but not ready was left by a command that was interrupted.
                if not (self._process(record) and (record.ready or self._await_ready(record))):
                    record = self._start(record)
                self._write(replace(record, ready=True))
        return self.address(record)

    def status(self) -> Service:
        record = self._read()
        if self._process(record):
            return Service(self.name, True, record.pid, self.address(record), self.ui_url(record), self.log)
        return Service(self.name, False, None, None, None, self.log)

    def stop(self) -> None:
        if not self.folder.exists():
            return
        with self._lock():
            record = self._read()
            for ending in (self.stop_signal, signal.SIGKILL):
                if process := self._process(record):
                    self._write(replace(record, ready=False))
                    with suppress(psutil.NoSuchProcess):
                        process.send_signal(ending)
                    deadline = time.monotonic() + STOP_SECONDS
                    while self._process(record) and time.monotonic() < deadline:
                        time.sleep(0.02)
            if self._process(record):
                raise PerdureError("stop_failed", f"{self.title} (pid {record.pid}) does not stop. See {self.log}.")
            self._end_leftovers(record)

    def _end_leftovers(self, previous: Record) -> None:
        deadline = time.monotonic() + STOP_SECONDS
        while (left := self.leftovers(previous)) and time.monotonic() < deadline:
            for process in left:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            time.sleep(0.02)

    def _start(self, record: Record) -> Record:
        self._end_leftovers(record)
        self.prepare(record)
        self.programs.notice(f"Starting {self.title}")
        if self.log.exists() and self.log.stat().st_size > LOG_BYTES:
            self.log.replace(self.log.with_suffix(".old.log"))
        deadline = time.monotonic() + STOP_SECONDS
        while True:
            chosen = ports.choose(self.port_names, record.ports)
            with self.log.open("ab") as log, taking_turns(spare_a_core=self.spares_a_core):
                offset = log.tell()
                child = subprocess.Popen(
                    self.command(chosen), stdout=log, stderr=log, start_new_session=True, **self.process_options()
                )
            record = Record(child.pid, birth(psutil.Process(child.pid)), self.folder.stat().st_ino, chosen)
            self._write(record)
            # Reaps the child if it ends before this process does.
            threading.Thread(target=child.wait, daemon=True).start()
            if self._await_ready(record):
                return record
            said = self.log.read_bytes()[offset:].decode(errors="replace")
            if time.monotonic() > deadline or not any(fault in said.lower() for fault in PASSING_FAULTS):
                last = "\n".join(said.splitlines()[-8:])
                raise PerdureError("start_failed", f"{self.title} did not start. The end of {self.log}:\n{last}")
            time.sleep(0.25)

    def _await_ready(self, record: Record) -> bool:
        """False if the process ends first."""
        deadline = time.monotonic() + START_SECONDS
        while self._process(record):
            if self.is_ready(record):
                return self._process(record) is not None
            if time.monotonic() > deadline:
                raise PerdureError(
                    "start_failed",
                    f"{self.title} is running but has not answered in {START_SECONDS} s. See {self.log}. "
                    "Try again to keep waiting, or stop it with `perdure down`.",
                )
            time.sleep(0.03)
        return False

    def _process(self, record: Record) -> psutil.Process | None:
        """The recorded process, unless it has ended or its pid now belongs to another."""
        if not record.pid or record.folder != self.folder.stat().st_ino:
            return None
        with suppress(psutil.NoSuchProcess, psutil.AccessDenied):
            process = psutil.Process(record.pid)
            if abs(birth(process) - record.born) < 0.005 and process.status() != psutil.STATUS_ZOMBIE:
                return process
        return None

    def _lock(self) -> FileLock:
        return FileLock(self.folder / "lock")

    def _read(self) -> Record:
        try:
            return Record(**json.loads(self._record_file.read_bytes()))
        except FileNotFoundError, ValueError:  # A power cut can leave the file empty, and then nothing runs.
            return Record()

    def _write(self, record: Record) -> None:
        partial = self._record_file.with_suffix(".partial")
        partial.write_text(json.dumps(asdict(record)))
        partial.replace(self._record_file)
