"""A project's settings: its folder and its `perdure.toml`."""

import os
import tomllib
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from perdure.core.durations import Duration
from perdure.errors import InvalidError, suggest

FILE_NAME = "perdure.toml"


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, written: Any) -> Any:
        for key in written if isinstance(written, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key '{key}'. {suggest(key, cls.model_fields)}")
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
    try:
        return Config.model_validate({**tomllib.loads(path.read_text("utf-8-sig")), "root": root})
    except UnicodeDecodeError:
        raise InvalidError("invalid_settings", f"{path}: the file is not UTF-8. Save it as UTF-8.") from None
    except (OSError, tomllib.TOMLDecodeError, RecursionError) as error:
        raise InvalidError("invalid_settings", f"{path}: {error}") from None
    except ValidationError as error:
        causes = [(".".join(map(str, e["loc"])), e["msg"].removeprefix("Value error, ")) for e in error.errors()]
        lines = [f"{path}: {place + ': ' if place else ''}{cause}" for place, cause in causes]
        raise InvalidError("invalid_settings", "\n".join(lines)) from None
