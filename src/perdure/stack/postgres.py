"""PostgreSQL, reachable only through a Unix socket in its private data folder."""

import hashlib
import os
import pwd
import re
import shutil
import signal
import stat
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from perdure.errors import PerdureError
from perdure.stack import folders
from perdure.stack.daemon import Daemon, Record

ROLE = "perdure"
PORT = 5432  # Only a part of the socket's name.
SOCKET = f".s.PGSQL.{PORT}"
# A socket's whole path has about 100 bytes, and clients read commas and the like in a host as syntax.
USABLE_SOCKET_FOLDER = re.compile(r"[\w/.-]{1,85}", re.ASCII)

SETTINGS = {
    "listen_addresses": "",
    "port": PORT,
    "unix_socket_directories": ".",
    "max_connections": 300,
    "timezone": "UTC",
    "jit": "off",
    "log_checkpoints": "off",
}


class Postgres(Daemon):
    name = "postgres"
    title = "PostgreSQL"
    stop_signal = signal.SIGINT  # SIGTERM would wait for every client to leave.

    @property
    def data(self) -> Path:
        return self.folder / "data"

    def process_options(self) -> dict[str, Any]:
        return self._options_in(self.data)

    def _options_in(self, data: Path) -> dict[str, Any]:
        options = {**super().process_options(), "cwd": data}
        options["env"]["PGDATA"] = str(data)
        if folders.is_root():
            # Postgres refuses root, and no other user may walk down to the home. The child enters the data folder
            # before it gives up root, and from then on names it as its own working folder.
            account = _unprivileged()
            if data.stat().st_uid != account.pw_uid:  # New, or copied by root.
                for path in (*data.rglob("*"), data):
                    os.lchown(path, account.pw_uid, account.pw_gid)
            options |= {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}
            options["env"]["PGDATA"] = str(folders.OWN_CWD)
        return options

    def prepare(self, previous: Record) -> None:
        self.programs.find("postgres")
        if not self.data.exists():
            self._create()
        # Postgres takes a zombie, or a stranger with the same pid, for a live server. We know that ours has ended.
        for lock in (self.data / "postmaster.pid", self.data / f"{SOCKET}.lock"):
            if _is_stale(lock, previous):
                lock.unlink(missing_ok=True)

    def leftovers(self, previous: Record) -> list[psutil.Process]:
        """One that waits for a lock which a killed sibling held never notices, and no server can start beside it."""
        if not previous.pid or not self.data.exists() or not _is_stale(self.data / "postmaster.pid", previous):
            return []
        owner, name = self.data.stat().st_uid, self._cluster_name()
        return [
            process
            for process in psutil.process_iter(["name", "uids", "cmdline"])
            if (found := process.info)["name"] == "postgres"
            and name in " ".join(found["cmdline"] or ())
            and found["uids"].effective == owner
        ]

    def _cluster_name(self) -> str:
        """Each of its processes has this in its title. A copy of the data has another, and moved data the same."""
        folder = self.data.stat()
        return f"perdure-{folder.st_dev}-{folder.st_ino}-data"

    def _create(self) -> None:
        partial = self.folder / "data.partial"
        if partial.exists():
            shutil.rmtree(partial)
        partial.mkdir(mode=0o700)
        command = [str(self.programs.find("initdb")), f"--username={ROLE}", "--auth-local=trust", "--auth-host=reject"]
        command += ["--encoding=UTF8", "--locale=C", "--locale-provider=builtin", "--builtin-locale=C.UTF-8"]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", **self._options_in(partial))
        if done.returncode:
            raise PerdureError("start_failed", f"Could not create a database in {self.folder}:\n{done.stderr.strip()}")
        partial.rename(self.data)

    def command(self, chosen: dict[str, int]) -> list[str]:
        settings = {**SETTINGS, "cluster_name": self._cluster_name()}
        return [str(self.programs.find("postgres")), *(f"--{key}={value}" for key, value in settings.items())]

    def is_ready(self, record: Record) -> bool:
        # The pid file's first line is the server's pid and its eighth the server's state. pg_ctl reads the same.
        lines = _lines(self.data / "postmaster.pid")
        return len(lines) >= 8 and lines[0] == str(record.pid) and lines[7].strip() == "ready"

    def address(self, record: Record) -> str:
        host = self.data if USABLE_SOCKET_FOLDER.fullmatch(str(self.data)) else _short_link(self.data)
        return f"postgresql://{ROLE}@/postgres?host={host}&port={PORT}"


def _unprivileged() -> pwd.struct_passwd:
    with suppress(KeyError):
        if folders.OWN_CWD.exists():
            return pwd.getpwnam("nobody")
    raise PerdureError(
        "start_failed", "As root, PostgreSQL needs /proc and the user 'nobody'. Run Perdure as an ordinary user."
    )


def _is_stale(lock: Path, previous: Record) -> bool:
    return _lines(lock)[:1] in ([], [str(previous.pid)])


def _lines(path: Path) -> list[str]:
    try:
        return path.read_text(errors="replace").splitlines()
    except FileNotFoundError:
        return []


def _short_link(target: Path) -> Path:
    """A short name for a folder, the same every time. Not under TMPDIR, which varies and may itself be deep."""
    links = Path(f"/tmp/perdure-{os.geteuid()}")
    links.mkdir(mode=0o700, exist_ok=True)
    found = links.lstat()
    if found.st_uid != os.geteuid() or not stat.S_ISDIR(found.st_mode) or found.st_mode & 0o077:
        raise PerdureError("start_failed", f"{links} is not private to you. Remove it, or use a shorter PERDURE_HOME.")
    link = links / hashlib.sha256(bytes(target)).hexdigest()[:16]
    with suppress(FileExistsError):
        link.symlink_to(target)
    return link
