"""Copies a home's Temporal and Postgres as they were at one moment, and puts such a copy into a new home."""

import asyncio
import shutil
import sqlite3
import subprocess
import tempfile
import zipfile
import zlib
from contextlib import closing
from pathlib import Path

import asyncpg

from perdure.errors import InvalidError, PerdureError
from perdure.stack.stack import Stack

FORMAT = b"perdure backup 1"
_HISTORY, _TABLES = "temporal.db", "postgres.dump"


def _history_file(stack: Stack) -> Path:
    return stack.home / "temporal" / _HISTORY


async def back_up(stack: Stack, target: Path) -> None:
    """Workers may go on working. The file appears only once it is whole, and only its owner can read it."""
    if target.exists():
        raise InvalidError("file_exists", f"{target} exists. Give the backup a new name.")
    if not target.parent.is_dir():
        raise InvalidError("no_folder", f"There is no folder {target.parent}.")
    if not _history_file(stack).exists() or not (stack.home / "postgres").exists():
        raise PerdureError("no_data", f"{stack.home} has no data of both Temporal and Postgres to back up.")
    dsn = await asyncio.to_thread(stack.postgres)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".perdure-backup-") as name:
        scratch = Path(name)
        try:
            await _copy(stack, dsn, scratch)
        except (sqlite3.Error, asyncpg.PostgresError, asyncpg.InterfaceError) as error:
            raise PerdureError("backup_failed", f"No backup was made: {error}") from None
        (whole := scratch / "whole").touch(0o600)
        with zipfile.ZipFile(whole, "w") as archive:
            archive.comment = FORMAT
            archive.write(scratch / _HISTORY, _HISTORY, zipfile.ZIP_DEFLATED, 1)
            archive.write(scratch / _TABLES, _TABLES)
        whole.rename(target)


async def _copy(stack: Stack, dsn: str, scratch: Path) -> None:
    """No run can start or log between the two snapshots, so together they are what a crash would have left.

    Temporal's is first, because a history may name only values and results that Postgres has.
    """
    gate, reader = await asyncpg.connect(dsn), await asyncpg.connect(dsn)
    try:
        with closing(sqlite3.connect(_history_file(stack), timeout=30, check_same_thread=False)) as history:
            await reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
            async with gate.transaction():
                await gate.execute("SET LOCAL lock_timeout = '20s'; LOCK perdure.runs IN EXCLUSIVE MODE")
                history.execute("BEGIN")
                history.execute("SELECT count(*) FROM sqlite_master").fetchall()
                snapshot = await reader.fetchval("SELECT pg_export_snapshot()")
            with closing(sqlite3.connect(scratch / _HISTORY, check_same_thread=False)) as copy:
                await asyncio.to_thread(history.backup, copy)
        options = ("--format=custom", f"--snapshot={snapshot}", f"--file={scratch / _TABLES}")
        await asyncio.to_thread(_run, stack, "pg_dump", dsn, *options)
    finally:
        gate.terminate()
        reader.terminate()


def restore(stack: Stack, source: Path) -> None:
    """Never over data. If it fails, the home is as empty as it was."""
    folders = [stack.home / name for name in ("temporal", "postgres")]
    if any(folder.exists() for folder in folders):
        fix = "Set PERDURE_HOME to a new folder, or run `perdure down` and move this one away."
        raise InvalidError("home_in_use", f"{stack.home} already has data, and a restore replaces none. {fix}")
    stack.home.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=stack.home, prefix=".restoring-") as name:
        scratch = Path(name)
        _unpack(source, scratch)
        try:
            _run(stack, "pg_restore", stack.postgres(), "--single-transaction", str(scratch / _TABLES))
            folders[0].mkdir(mode=0o700)
            (scratch / _HISTORY).rename(_history_file(stack))
        except BaseException:
            stack.stop("postgres")
            shutil.rmtree(folders[1], ignore_errors=True)
            raise


def _unpack(source: Path, folder: Path) -> None:
    try:
        with zipfile.ZipFile(source) as archive:
            if archive.comment != FORMAT:
                raise zipfile.BadZipFile("its format is unknown")
            archive.extractall(folder, [_HISTORY, _TABLES])
    except (zipfile.BadZipFile, zlib.error, KeyError, EOFError) as error:
        raise InvalidError("bad_backup", f"{source} is damaged, or not from `perdure backup`: {error}.") from None


def _run(stack: Stack, program: str, dsn: str, *arguments: str) -> None:
    # An empty environment, since the caller's PG variables are meant for another server.
    command = [str(stack.program(program)), f"--dbname={dsn}", *arguments]
    done = subprocess.run(command, env={}, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise PerdureError(f"{program}_failed", done.stderr.strip()[-1000:] or f"{program} was interrupted.")
