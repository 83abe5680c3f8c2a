"""What a schedule says, and the file in which a project declares its schedules."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, model_validator

from perdure.config import Section
from perdure.core.durations import Duration
from perdure.errors import InvalidError

FILE = Path("workflows", "schedules.toml")
MAX_FILE_BYTES = 2**20
SHORTEST_CATCH_UP = 10.0
"""Temporal's own minimum."""

Overlap = Literal["skip", "queue_one", "queue", "cancel", "allow"]


class Schedule(Section):
    """`overlap` says what a start does while the run before is open. `catch_up` is how late a start may be."""

    flow: str
    inputs: dict[str, Any] = {}
    cron: str | None = Field(None, max_length=200, pattern=r"\S")
    every: Annotated[Duration, Field(ge=1)] | None = None
    timezone: str = Field("UTC", max_length=100)
    overlap: Overlap = "skip"
    catch_up: Annotated[Duration, Field(ge=SHORTEST_CATCH_UP)] | None = None
    session: str | None = None
    user: str | None = None

    @model_validator(mode="after")
    def _one_rhythm(self) -> Self:
        if (self.cron is None) == (self.every is None):
            raise ValueError("give either 'cron' or 'every'")
        if len(parts := (self.cron or "").partition("#")[0].split()) == 6 and "=" not in parts[0] and len(parts[5]) < 4:
            raise ValueError("Temporal reads a sixth field of 'cron' as the year. Give five, beginning with the minute")
        if self.every is not None and self.every % 1:
            raise ValueError("'every' must be a whole number of seconds")
        if self.every is not None and self.timezone != "UTC":
            raise ValueError("'timezone' goes with 'cron'; 'every' counts from midnight UTC on 1 January 1970")
        return self


def parse_schedule(written: Any, place: str) -> Schedule:
    try:
        return Schedule.model_validate(written)
    except ValidationError as error:
        raise InvalidError("invalid_schedule", "\n".join(f"{place}: {_cause(e)}." for e in error.errors())) from None


def _cause(error: Any) -> str:
    message = error["msg"].removeprefix("Value error, ").rstrip(".")
    return f"{error['loc'][0]}: {message}" if error["loc"] else message


def read_schedules(path: Path) -> dict[str, Schedule]:
    """One TOML table a schedule, by name."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InvalidError("invalid_schedule", f"{path}: the file is larger than the limit of 1 MiB.")
        tables = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise InvalidError("invalid_schedule", f"{path}: the file can't be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InvalidError("invalid_schedule", f"{path}: the file is not UTF-8. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InvalidError("invalid_schedule", f"{path}: {error}") from None
    for name, table in tables.items():
        if not isinstance(table, dict):
            raise InvalidError("invalid_schedule", f"{path}: put '{name}' under the name of a schedule, as in [daily].")
    return {name: parse_schedule(table, f"{path}: [{name}]") for name, table in tables.items()}
