"""A project's files: finding its flows, and writing a new project."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from perdure.config import Config

EXAMPLES = ("workflows/refund.yaml", "activities/__init__.py", "activities/billing.py", "worker.py", "starter.py")

_SETTINGS = """\
# Names the task queue, which this project's workers share.
name = "{name}"

# With no model here, OPENAI_API_KEY, OPENAI_BASE_URL and PERDURE_MODEL choose one.
# With none of those either, a small local model answers.
# [models.default]
# model = "gpt-5.4-mini"
# api_key_env = "OPENAI_API_KEY"

# A node picks another with `model: local`.
# [models.local]
# model = "qwen3"
# base_url = "http://localhost:11434/v1"

# An `http` node sends this with `secret: crm`, and only to these hosts.
# [secrets.crm]
# env = "CRM_TOKEN"
# hosts = ["crm.example.com"]

# A flow names this server's tools as mcp:search/TOOL.
# [mcp.search]
# command = "python"
# args = ["search_server.py"]

# An approval can ask a group: `approvers: finance`.
# [groups]
# finance = ["first-login", "second-login"]

# [limits.models.default]
# per_minute = 500
"""
_IGNORED = "__pycache__/\n.venv/\n.env\n/files/\n"


def flow_files(config: Config) -> list[str]:
    from perdure.flows.loader import CASES, FOLDER, SUFFIXES

    files = (file for end in SUFFIXES for file in (config.root / FOLDER).rglob(f"*{end}"))
    return sorted(os.path.relpath(file) for file in files if file.parent.suffix != CASES)


def example(name: str) -> bytes:
    """A wheel carries the repository's own example files. An editable install reads them where they are."""
    here = Path(__file__).parent
    shipped = here / "template"
    return ((shipped if shipped.is_dir() else here.parents[2]) / name).read_bytes()


def write_project(folder: Path) -> dict[str, bool]:
    """Each file, and whether it was written. One that exists is left alone."""
    name = re.sub(r"[^\w.-]+", "-", folder.resolve().name).strip("-")[:100] or "project"
    files = {file: example(file) for file in EXAMPLES}
    files |= {"perdure.toml": _SETTINGS.format(name=name).encode(), ".gitignore": _IGNORED.encode()}
    written = {file: not os.path.lexists(folder / file) for file in files}
    for file in filter(written.get, files):
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        with (folder / file).open("xb") as new:
            new.write(files[file])
    return written
