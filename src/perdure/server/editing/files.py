"""The only files that the canvas reads or writes: YAML under workflows/, reached through no link."""

import os
import re
import shutil
import threading
from pathlib import Path
from uuid import uuid4

from pydantic import BaseModel

from perdure.config import Config
from perdure.core.plain import digest
from perdure.errors import InvalidError, PerdureError
from perdure.flows.document import MAX_FILE_BYTES, too_large
from perdure.flows.loader import CASES, FOLDER, SUFFIXES

_NAME = re.compile(rf"{FOLDER}(/\w[\w .-]{{0,79}}){{1,8}}")
_saving = threading.Lock()


class Stored(BaseModel):
    """`revision` names the content. A save gives it back, to show what it replaces."""

    text: str
    revision: str


def path_of(config: Config, file: str) -> Path:
    path = config.root.resolve() / file
    if not _NAME.fullmatch(file) or path.suffix not in SUFFIXES or f"{CASES}/" in file.lower():
        rule = f"A flow file is {FOLDER}/NAME.yaml, in letters, digits, spaces, dots, - and _."
        raise InvalidError("bad_file", f"{file[:200]!r} can't be edited. {rule}")
    try:
        linked = any(part.is_symlink() for part in (path, *path.parents))
    except OSError as error:
        raise InvalidError("bad_file", f"{file} can't be used: {error.strerror}.") from None
    if linked:
        raise InvalidError("bad_file", f"{file} is reached through a link, which the canvas does not follow.")
    return path


def is_flow_file(config: Config, path: Path) -> bool:
    try:
        return path_of(config, path.relative_to(config.root.resolve()).as_posix()).is_file()
    except ValueError, InvalidError:
        return False


def listed(config: Config) -> list[str]:
    root = config.root.resolve()
    found = (path for suffix in SUFFIXES for path in (root / FOLDER).rglob(f"*{suffix}"))
    return sorted(path.relative_to(root).as_posix() for path in found if is_flow_file(config, path))


def read(config: Config, file: str) -> Stored:
    path = path_of(config, file)
    if not path.is_file():
        raise PerdureError("unknown_flow", f"This project has no {file}.")
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise too_large(file)
        content = path.read_bytes()
        return Stored(text=content.decode(), revision=digest(content))
    except UnicodeDecodeError:
        raise InvalidError("bad_file", f"{file} is not UTF-8. Save it as UTF-8.") from None
    except OSError as error:
        raise InvalidError("bad_file", f"{file} can't be read: {error.strerror}.") from None


def write(config: Config, file: str, text: str, revision: str | None) -> Stored:
    """Replace the file if it is still at `revision`; with None, make it. A reader sees the old text or the new."""
    path, content = path_of(config, file), text.encode()
    if len(content) > MAX_FILE_BYTES:
        raise too_large(file)
    with _saving:
        if revision is None and any(path.with_suffix(suffix).exists() for suffix in SUFFIXES):
            raise PerdureError("file_exists", f"There is a flow called {path.stem} already.")
        if revision is not None and (not path.is_file() or read(config, file).revision != revision):
            raise PerdureError("changed_elsewhere", f"{file} has changed since it was opened.")
        try:
            _replace(path, content)
        except OSError as error:
            raise PerdureError("not_saved", f"{file} can't be written: {error.strerror}.") from None
    return Stored(text=text, revision=digest(content))


def _replace(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    beside = path.with_name(f".perdure-{uuid4().hex}")
    try:
        with beside.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, beside)
        beside.replace(path)
    finally:
        beside.unlink(missing_ok=True)
