"""Finds and reads the files to add. Only a client does this, so no flow or worker can name a path."""

import os
import stat
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from perdure.errors import InvalidError
from perdure.knowledge.formats import FORMATS, MAX_FILE_BYTES, format_of
from perdure.knowledge.passages import Unreadable

MAX_FILES = 100_000
MAX_SOURCE_BYTES = 1500
_SKIPPED = (".", "~$", "node_modules", "__pycache__", "__MACOSX")
_OTHER_KIND = f"Its kind is not one of {' '.join(FORMATS)}."


@dataclass
class Listing:
    """Each is keyed by source."""

    files: dict[str, Path] = field(default_factory=dict)
    folders: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)


def source_of(path: Path, root: Path) -> str:
    """A file's name in a base: its path from the project's folder, or else its whole path."""
    whole = Path(os.path.abspath(path))  # noqa: PTH100 (a link keeps its own name)
    whole = whole.resolve() if whole.is_dir() else whole.parent.resolve() / whole.name
    return (whole.relative_to(root) if whole.is_relative_to(root) else whole).as_posix()


def is_within(source: str, folder: str) -> bool:
    return Path(source).is_relative_to(folder) and not (folder == "." and Path(source).is_absolute())


def is_gone(path: Path) -> bool:
    """A file that merely can't be reached now has not been deleted."""
    try:
        path.lstat()
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False


def list_files(paths: Iterable[str | Path], root: Path) -> Listing:
    listing = Listing()
    for path in map(Path, paths):
        if not os.path.exists(path):  # noqa: PTH110 (this one never raises)
            raise InvalidError("invalid_input", f"There is no file or folder '{path}'.")
        if folder := path.is_dir():
            listing.folders.append(source_of(path, root))
        for file in _walk(path, root, listing) if folder else [path]:
            source = source_of(file, root)
            if folder and format_of(source) is None:
                listing.skipped[source] = _OTHER_KIND
            else:
                listing.files[source] = file
            if len(listing.files) + len(listing.skipped) > MAX_FILES:
                raise InvalidError("too_large", f"'{path}' brings more than {MAX_FILES:,} files. Add it in parts.")
    return listing


def _walk(folder: Path, root: Path, listing: Listing) -> Iterator[Path]:
    def note(error: OSError) -> None:
        listing.failed[source_of(Path(error.filename), root)] = f"It can't be listed: {error.strerror}."

    for place, folders, names in os.walk(folder, onerror=note):
        folders[:] = sorted(name for name in folders if not name.startswith(_SKIPPED))
        for path in (Path(place, name) for name in (*sorted(names), *folders) if not name.startswith(_SKIPPED)):
            # A link must not bring in what the folder's owner never meant to share.
            if path.is_symlink() and not Path(os.path.realpath(path)).is_relative_to(folder.resolve()):
                listing.skipped[f"{source_of(path.parent, root)}/{path.name}"] = "It links to outside the folder."
            elif not path.is_dir():
                yield path


def content_of(source: str, given: Path | str | bytes) -> tuple[str, bytes]:
    """Its format and its bytes. A text is Markdown, whatever its name."""
    if (form := "markdown" if isinstance(given, str) else format_of(source)) is None:
        raise Unreadable(_OTHER_KIND)
    if not source or any(ord(c) < 32 or "\ud800" <= c <= "\udfff" for c in source):
        raise Unreadable("Its name is not printable UTF-8. Rename it.")
    if len(source.encode()) > MAX_SOURCE_BYTES:
        raise Unreadable(f"Its name is longer than {MAX_SOURCE_BYTES:,} bytes.")
    data = _bytes_of(given) if isinstance(given, Path) else given
    data = data.encode(errors="surrogatepass") if isinstance(data, str) else data
    if len(data) > MAX_FILE_BYTES:
        raise Unreadable(f"It is larger than the limit of {MAX_FILE_BYTES >> 20} MiB. Split it.")
    return form, data


def _bytes_of(path: Path) -> bytes:
    try:
        if not stat.S_ISREG((about := path.stat()).st_mode):
            raise Unreadable("It is not an ordinary file.")
        with path.open("rb") as file:
            return file.read(min(about.st_size, MAX_FILE_BYTES) + 1)
    except OSError as error:
        raise Unreadable(f"It can't be read: {error.strerror}.") from None
