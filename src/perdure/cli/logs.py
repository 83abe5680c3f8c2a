"""What libraries log, as single lines on stderr."""

import json
import logging
import os
from functools import cache
from textwrap import indent
from traceback import format_exception

from temporalio.runtime import LogForwardingConfig, LoggingConfig, Runtime, TelemetryConfig, TelemetryFilter

from perdure.cli.output import note, one_line
from perdure.config import Config
from perdure.core.durations import format_moment
from perdure.errors import InvalidError
from perdure.secrets import Redactor
from perdure.telemetry.logs import RunFilter


class _Lines(logging.Handler):
    """A service's lines also have the time and any traceback."""

    redactor: Redactor | None = None
    as_json = False

    def emit(self, record: logging.LogRecord) -> None:
        try:
            note(self._line(record))
        except Exception:
            self.handleError(record)

    def _line(self, record: logging.LogRecord) -> str:
        error = record.exc_info[1] if record.exc_info else None
        level, message = record.levelname.capitalize(), record.getMessage() + (f": {error!r}" if error else "")
        if self.redactor is None:
            return one_line(f"{level}: {message}", 1000)
        message = self.redactor.text(message)
        trace = self.redactor.text("".join(format_exception(error))) if error else ""
        at, place = format_moment(record.created), {name: getattr(record, name) for name in ("run", "node", "step")}
        if self.as_json:
            about = {"time": at, "level": level.lower(), "logger": record.name, "message": message}
            return json.dumps({name: fact for name, fact in (about | place | {"traceback": trace}).items() if fact})
        where = "".join(f" {name}={place[name]}" for name in ("run", "node") if place[name])
        return "\n".join([one_line(f"{at} {level}{where}: {message}", 2000), *indent(trace, "  ").splitlines()])


_LINES = _Lines()
_LINES.addFilter(RunFilter())


def keep_service_log(config: Config) -> None:
    """For the commands that run until they are stopped."""
    _LINES.as_json = _setting("PERDURE_LOG_FORMAT", "text", "json") == "json"
    level = _setting("PERDURE_LOG_LEVEL", "info", "debug", "warning", "error").upper()
    _LINES.redactor = Redactor(config)
    _LINES.setLevel(level)
    # Libraries stay at warnings: below that, some log whole requests.
    for name in ("perdure", "activities", *config.tools.packages):
        logging.getLogger(name).setLevel(level)


def _setting(name: str, *choices: str) -> str:
    if (chosen := os.environ.get(name, "").lower() or choices[0]) not in choices:
        raise InvalidError("invalid_settings", f"{name} must be one of {', '.join(choices)}.")
    return chosen


@cache
def route_logs() -> None:
    logging.getLogger().addHandler(_LINES)
    # Temporal warns of every failed attempt, which the run's own log already tells of.
    logging.getLogger("temporalio.activity").setLevel(logging.ERROR)
    core = LoggingConfig(TelemetryFilter("ERROR", "ERROR"), LogForwardingConfig(logging.getLogger("temporalio")))
    Runtime.set_default(Runtime(telemetry=TelemetryConfig(logging=core)), error_if_already_set=False)
