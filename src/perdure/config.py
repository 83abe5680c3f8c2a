"""A project's settings: its folder and its `perdure.toml`."""

import os
import re
import tomllib
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import ErrorDetails, PydanticCustomError

from perdure.core.durations import Duration
from perdure.errors import InvalidError, suggest

FILE_NAME = "perdure.toml"
MAX_FILE_BYTES = 2**20

_HINTS = (
    (r"^\s*```", "Remove the Markdown fence."),
    (r"[\u00a0\u3000]", "Replace the no-break or wide space with a plain one."),
    (r"[“”‘’„]", "Use straight quotes, not curly ones."),
    (r"^\s*(//|;)", "A comment starts with #."),
    (r"^\s*[\w.-]+\s*:", "Write key = value."),
    (r"=\s*(True|False|yes|no)\s*$", "Write true or false."),
    (r"=\s*0\d+\s*$", "Leave out the leading zero, or put text in quotes."),
    (r"=\s*[^\s\"'\[{]", "Put text in quotes."),
)


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, written: Any) -> Any:
        for key in written if isinstance(written, dict) else ():
            if key not in cls.model_fields:
                about = {"key": key, "hint": suggest(key, cls.model_fields)}
                raise PydanticCustomError("unknown_key", "unknown key '{key}'. {hint}", about)
        return written


class ModelConfig(Section):
    """Prices are US dollars for a million tokens."""

    model: str
    base_url: str | None = None
    api_key_env: str | None = None
    api_version: str | None = None
    input_price: float | None = Field(None, ge=0)
    output_price: float | None = Field(None, ge=0)
    fallback: list[str] = []
    structured: Literal["auto", "schema", "json", "prompt"] = "auto"
    extra_body: dict[str, Any] = {}


class McpConfig(Section):
    """`env` names the variables that a stdio server inherits. `reads` and `idempotent` hold tool names or globs."""

    command: str | None = None
    args: list[str] = []
    env: list[str] = []
    url: str | None = None
    secret: str | None = None
    reads: list[str] = []
    idempotent: list[str] = []
    timeout: Duration = 30.0

    @model_validator(mode="after")
    def _one_transport(self) -> Self:
        if (self.command is None) == (self.url is None):
            raise ValueError("give either 'command' or 'url'")
        if not (self.command or self.url or "").strip():
            raise ValueError(f"'{'command' if self.url is None else 'url'}' is empty")
        return self


class SecretConfig(Section):
    env: str
    hosts: list[str] = []
    header: str = "Authorization"
    prefix: str | None = None


class HttpConfig(Section):
    allow_hosts: list[str] = []
    max_response_bytes: int = Field(10 * 2**20, gt=0)


class FilesConfig(Section):
    folder: str = "files"


class ToolsConfig(Section):
    """`packages` are installed packages, outside the project's folder, whose tools flows may name."""

    packages: list[str] = []


class Environment(Section):
    forbid_writes: bool = False
    forbid_tools: list[str] = []


class Rate(Section):
    per_minute: float | None = Field(None, gt=0)
    concurrent: int | None = Field(None, gt=0)


class Limits(Section):
    history_events: int = Field(4000, ge=20, le=20000)
    worker_calls: int = Field(500, gt=0)
    models: dict[str, Rate] = {}
    tools: dict[str, Rate] = {}
    user: Rate = Rate()


class ServerConfig(Section):
    """`hosts` are the names that the server answers to, beyond its own. Rates and streams count for each token."""

    hosts: list[str] = []
    per_minute: int = Field(6000, gt=0)
    streams: int = Field(200, gt=0)
    max_body_bytes: int = Field(16 * 2**20, gt=0)


class WebhookConfig(Section):
    """`secret_env` names the variable that holds the signing secret. With no `inputs`, the body is the inputs."""

    flow: str
    secret_env: str
    scheme: Literal["standard", "github"] = "standard"
    inputs: dict[str, Any] | None = None


class Tier(Section):
    """`errors` is the share of failed runs that reaches it. It calls a `tool`, or posts to a `url`."""

    errors: float = Field(gt=0, le=1)
    tool: str | None = None
    args: dict[str, Any] = {}
    url: str | None = None
    body: dict[str, Any] | None = None
    secret: str | None = None
    fallback: str | None = None

    @model_validator(mode="after")
    def _one_target(self) -> Self:
        if self.tool is not None and self.url is not None:
            raise ValueError("give either 'tool' or 'url'")
        if (self.args and self.tool is None) or ((self.body or self.secret) and self.url is None):
            raise ValueError("'args' goes with 'tool', and 'body' and 'secret' with 'url'")
        return self


class AlertRule(Section):
    """It judges the runs of `flow` that ended within the `window`, once there are `min_runs` of them."""

    flow: str
    window: Annotated[Duration, Field(ge=1, le=30 * 86400)] = 600.0
    min_runs: int = Field(20, gt=0)
    tiers: list[Tier] = Field(min_length=1, max_length=10)

    @model_validator(mode="after")
    def _rising(self) -> Self:
        if any(lower.errors >= higher.errors for lower, higher in pairwise(self.tiers)):
            raise ValueError("each tier's 'errors' must be above that of the tier before")
        if any(tier.fallback for tier in self.tiers[:-1]):
            raise ValueError("only the top tier can have a 'fallback'")
        if self.tiers[-1].fallback == self.flow:
            raise ValueError("the 'fallback' must be another flow")
        return self


class Config(Section):
    root: Path = Field(default_factory=Path.cwd)
    name: str | None = Field(None, pattern=r"^[\w.-]{1,100}$")
    task_queue: str | None = None
    models: dict[str, ModelConfig] = {}
    mcp: dict[str, McpConfig] = {}
    secrets: dict[str, SecretConfig] = {}
    http: HttpConfig = HttpConfig()
    files: FilesConfig = FilesConfig()
    tools: ToolsConfig = ToolsConfig()
    groups: dict[str, list[str]] = {}
    environments: dict[str, Environment] = {}
    limits: Limits = Limits()
    server: ServerConfig = ServerConfig()
    webhooks: dict[str, WebhookConfig] = {}
    alerts: dict[str, AlertRule] = {}

    @property
    def environment(self) -> Environment:
        """The rules that `PERDURE_ENV` selects. A misspelt name must not lift them."""
        name = os.environ.get("PERDURE_ENV") or "default"
        if name != "default" and self.environments and name not in self.environments:
            hint = suggest(name, self.environments)
            raise InvalidError("invalid_settings", f"PERDURE_ENV is '{name}', which {FILE_NAME} lacks. {hint}")
        return self.environments.get(name, self.environments.get("default", Environment()))


def load_config(folder: str | Path | None = None) -> Config:
    """Read the nearest `perdure.toml` at or above the folder. With none, the folder itself is the project."""
    start = Path(folder or Path.cwd()).resolve()
    root = next((place for place in (start, *start.parents) if (place / FILE_NAME).is_file()), None)
    if root is None:
        return Config(root=start)
    path = root / FILE_NAME
    text = ""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise _invalid(f"{path}: the file is larger than the limit of {MAX_FILE_BYTES // 2**20} MiB.")
        text = path.read_text("utf-8-sig")
        return Config.model_validate({**tomllib.loads(text), "root": root})
    except UnicodeDecodeError:
        raise _invalid(f"{path}: the file is not UTF-8. Save it as UTF-8.") from None
    except OSError as error:
        raise _invalid(f"{path}: the file can't be read: {error.strerror}.") from None
    except RecursionError:
        raise _invalid(f"{path}: the file is nested too deeply.") from None
    except ValidationError as error:
        raise _invalid("\n".join(_wrong_setting(path, text, fault) for fault in error.errors()[:50])) from None
    except ValueError as error:
        raise _invalid(_wrong_syntax(path, text, str(error))) from None


def _invalid(message: str) -> InvalidError:
    return InvalidError("invalid_settings", message)


def _wrong_syntax(path: Path, text: str, complaint: str) -> str:
    """The line is not quoted, since people put keys in this file by mistake."""
    cause, _, position = complaint.partition(" (at ")
    found = re.match(r"line (\d+)", position)
    lines = text.split("\n")
    number = int(found[1]) if found else len(text.rstrip().split("\n"))
    hint = next((fix for sign, fix in _HINTS if re.search(sign, lines[number - 1][:500])), "")
    return f"{path}:{number}: not valid TOML. {cause}. {hint}".strip()


def _wrong_setting(path: Path, text: str, fault: ErrorDetails) -> str:
    place = fault["loc"][:-1] if fault["type"] == "missing" else fault["loc"]
    unknown = [fault["ctx"]["key"]] if fault["type"] == "unknown_key" else []
    at = -1
    # The parser keeps no positions, so each key is looked for after the one that holds it.
    for key in (*place, *unknown):
        sign = rf"""(?:^|[\[.{{,])[ \t]*["']?({re.escape(str(key))})["']?[ \t]*[\].=]|#.*"""
        starts = (found.start(1) for found in re.compile(sign, re.MULTILINE).finditer(text, max(at, 0)))
        at = next((start for start in starts if start > at), at)
    line = "" if at < 0 else f":{text.count(chr(10), 0, at) + 1}"
    setting = ".".join(map(str, fault["loc"]))
    return f"{path}{line}: {setting + ': ' if setting else ''}{fault['msg'].removeprefix('Value error, ')}"
