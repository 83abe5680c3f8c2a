"""Times as people type and read them."""

from datetime import UTC, datetime, timedelta
from typing import Any

import click


def _age(written: str) -> timedelta:
    from perdure.core.durations import parse_duration

    return timedelta(seconds=parse_duration(written))


class _Age(click.ParamType):  # type: ignore[type-arg]
    name = "duration"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> timedelta:
        try:
            return _age(value)
        except ValueError as error:
            self.fail(f"{error}.", param, ctx)


class _Moment(click.ParamType):  # type: ignore[type-arg]
    """A time with no zone is local."""

    name = "time"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> datetime:
        try:
            if value.endswith(("d", "h", "m", "s")):
                return datetime.now(UTC) - _age(value)
            return datetime.fromisoformat(value).astimezone(UTC)
        except ValueError, OverflowError:
            self.fail(f"{value!r} is not a time. Write 2030-01-31, 2030-01-31T09:00+01:00, or 7d for ago.", param, ctx)


AGE = _Age()
MOMENT = _Moment()


def local(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M:%S %Z}"
