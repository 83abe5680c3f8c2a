"""Where data and programs live."""

import os
import stat
from pathlib import Path

import platformdirs

# Root keeps programs outside its own home folder, which the user that runs Postgres cannot enter.
ROOT_CACHE = Path("/var/cache/perdure")
# Names a process's working folder without passing through that folder's parents. Linux only.
OWN_CWD = Path("/proc/self/cwd")


def is_root() -> bool:
    return os.geteuid() == 0


def default_home() -> Path:
    return Path(os.environ.get("PERDURE_HOME") or platformdirs.user_data_path("perdure"))


def default_cache() -> Path:
    usual = ROOT_CACHE if is_root() else platformdirs.user_cache_path("perdure")
    return Path(os.environ.get("PERDURE_CACHE") or usual).expanduser().resolve()


def open_to_all(folder: Path) -> bool:
    """Whether any user can enter the folder, as far as it exists."""
    return all(place.stat().st_mode & stat.S_IXOTH for place in (folder, *folder.parents) if place.exists())
