"""The flows that a request may name. A name is looked up among the project's, and is never used as a path."""

from pathlib import Path

from perdure.config import Config
from perdure.errors import PerdureError, suggest
from perdure.flows.loader import FOLDER, SUFFIXES


def flow_files(config: Config) -> dict[str, Path]:
    """By name without the suffix. A link that leads out of the project does not count."""
    files = (file for suffix in reversed(SUFFIXES) for file in (config.root / FOLDER).glob(f"*{suffix}"))
    inside = {file.stem: file for file in files if file.is_file() and file.resolve().is_relative_to(config.root)}
    return dict(sorted(inside.items()))


def flow_file(config: Config, name: str) -> Path:
    files = flow_files(config)
    if name not in files:
        raise PerdureError(
            "unknown_flow", f"This project has no flow '{name[:200]}'. {suggest(name[:200], files)}".strip()
        )
    return files[name]
