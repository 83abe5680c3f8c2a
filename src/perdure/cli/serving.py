"""The workers that `perdure up` starts, recorded in the home so that `perdure down` finds them."""

import asyncio
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import psutil

from perdure.cli.output import note
from perdure.errors import PerdureError
from perdure.stack import Stack
from perdure.stack.daemon import LOG_BYTES, START_SECONDS, birth

if TYPE_CHECKING:
    from perdure.starter.client import Client

STOP_SECONDS = 120


@dataclass(frozen=True)
class Served:
    process: psutil.Process
    root: str
    queue: str
    url: str | None


def _folder() -> Path:
    return Stack().home / "workers"


def _made() -> Path:
    for folder in (_folder().parent, _folder()):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return _folder()


@contextmanager
def recorded(root: Path, queue: str, url: str | None = None) -> Iterator[None]:
    """Marks this process as serving the project, with its studio at `url`."""
    file = _made() / f"{os.getpid()}.json"
    # The inode keeps a copy of a home from claiming the original's workers.
    record = {"born": birth(psutil.Process()), "folder": file.parent.stat().st_ino, "root": str(root), "queue": queue}
    file.write_text(json.dumps(record | {"url": url}))
    try:
        yield
    finally:
        file.unlink(missing_ok=True)


def serving() -> list[Served]:
    """A record whose process has died, or whose pid now belongs to another, does not count."""
    found = []
    for file in _folder().glob("*.json"):
        with suppress(psutil.Error, FileNotFoundError, ValueError):
            record, process = json.loads(file.read_bytes()), psutil.Process(int(file.stem))
            same = abs(birth(process) - record["born"]) < 0.005 and record["folder"] == file.parent.stat().st_ino
            if same and _is_alive(process):
                found.append(Served(process, record["root"], record["queue"], record.get("url")))
    return found


def serving_project(queue: str) -> Served | None:
    return next((served for served in serving() if served.queue == queue), None)


async def start_worker(client: Client, command: str, log: Path, *options: str) -> subprocess.Popen[bytes]:
    """Run `up` or `worker` apart from this terminal, and wait until it serves."""
    before = await client.workers()
    with log.open("ab") as output:
        offset = output.tell()
        child = subprocess.Popen(
            # -P: a file in the project must not stand in for a module.
            [sys.executable, "-P", "-m", "perdure", command, *options],
            cwd=client.config.root,
            env={**os.environ, "PERDURE_HOME": str(Stack().home)},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        deadline = time.monotonic() + START_SECONDS
        while (now := await client.workers()) <= before:
            if child.poll() is not None or time.monotonic() > deadline:
                said = log.read_bytes()[offset:].decode(errors="replace").splitlines()[-8:]
                raise PerdureError("start_failed", "\n".join([f"The worker did not start. The end of {log}:", *said]))
            before = now
            await asyncio.sleep(0.05)
    except BaseException:
        child.kill()
        raise
    return child


def log_file() -> Path:
    log = _made() / "workers.log"
    if log.exists() and log.stat().st_size > LOG_BYTES:
        log.replace(log.with_suffix(".old.log"))
    return log


def stop_all() -> list[Served]:
    """Let each worker drain. One that outlasts the limit is killed, which loses nothing that was recorded."""
    workers = serving()
    for worker in workers:
        note(f"Stopping the worker of {worker.root}")
        with suppress(psutil.NoSuchProcess):
            worker.process.terminate()
    deadline = time.monotonic() + STOP_SECONDS
    while alive := [worker.process for worker in workers if _is_alive(worker.process)]:
        if time.monotonic() > deadline:
            with suppress(psutil.NoSuchProcess):
                alive[0].kill()
        time.sleep(0.05)
    return workers


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
