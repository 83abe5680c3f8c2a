"""The built-in tools `perdure.files.*`, confined to one folder of the project."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Annotated, Any
from uuid import uuid4

from pydantic import BaseModel, Field

from perdure.config import Config
from perdure.tools.decorator import ToolError, tool

MAX_BYTES = 16 * 2**20
MAX_ENTRIES = 100_000

type Relative = Annotated[str, Field(description="A path relative to the files folder")]


class Written(BaseModel):
    path: str
    bytes: int


def file_tools(config: Config) -> dict[str, Any]:
    folder = (config.root / config.files.folder).resolve()

    @tool(effect="read")
    def read(path: Relative) -> str:
        """Read a UTF-8 text file."""
        with _refusals(path), _file(folder, path).open("rb") as file:
            return _bounded(file.read(MAX_BYTES + 1)).decode("utf-8-sig")

    @tool(idempotent=True)
    def write(path: Relative, text: str) -> Written:
        """Create or replace a text file. A reader sees the old text or the new, never a part."""
        with _refusals(path):
            target, content = _file(folder, path), _bounded(text.encode())
            target.parent.mkdir(parents=True, exist_ok=True)
            draft = target.with_name(f".perdure-{uuid4().hex}")
            try:
                draft.touch(stat.S_IMODE(target.stat().st_mode) if target.exists() else 0o666)
                with draft.open("wb") as file:
                    _save(file, content)
                draft.replace(target)
            finally:
                draft.unlink(missing_ok=True)
        return Written(path=path, bytes=len(content))

    @tool
    def append(path: Relative, text: str) -> Written:
        """Add text to the end of a file, creating it if need be."""
        with _refusals(path):
            target, content = _file(folder, path), _bounded(text.encode())
            target.parent.mkdir(parents=True, exist_ok=True)
            file = target.open("ab")
        # From here on a failure may have left some text behind, so it is no refusal.
        with file:
            _save(file, content)
        return Written(path=path, bytes=len(content))

    @tool(effect="read")
    def list_(path: Relative = ".") -> list[str]:
        """List a folder, sorted. Each entry is a path for the other file tools; a folder's ends in a slash."""
        with _refusals(path):
            listed = _inside(folder, path)
            if listed == folder and not folder.exists():
                return []
            entries = list(islice(listed.iterdir(), MAX_ENTRIES + 1))
            if len(entries) > MAX_ENTRIES:
                raise ValueError(f"it has more than {MAX_ENTRIES:,} entries")
            return sorted(
                entry.relative_to(folder).as_posix() + ("/" if entry.is_dir() else "")
                for entry in entries
                if not entry.name.startswith(".perdure-")
            )

    return {"read": read, "write": write, "append": append, "list": list_}


@contextmanager
def _refusals(path: str) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError:
        raise ToolError(f"Can't use {path[:200]!r}: it is not UTF-8 text.") from None
    except (OSError, ValueError, RuntimeError) as error:  # RuntimeError is a loop of symlinks.
        cause = error.strerror if isinstance(error, OSError) else error
        raise ToolError(f"Can't use {path[:200]!r}: {cause}.") from None


def _inside(folder: Path, path: str) -> Path:
    target = (folder / path).resolve()
    if not target.is_relative_to(folder):
        raise ValueError("it is outside the files folder")
    return target


def _file(folder: Path, path: str) -> Path:
    target = _inside(folder, path)
    if target == folder or (target.exists() and not target.is_file()):
        raise ValueError("it is not a regular file")
    return target


def _bounded(content: bytes) -> bytes:
    if len(content) > MAX_BYTES:
        raise ValueError(f"the text is over the limit of {MAX_BYTES // 2**20} MiB")
    return content


def _save(file: Any, content: bytes) -> None:
    file.write(content)
    file.flush()
    os.fsync(file.fileno())
