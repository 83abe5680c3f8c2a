"""What libraries log, as single lines on stderr."""

import logging
from functools import cache

from temporalio.runtime import LogForwardingConfig, LoggingConfig, Runtime, TelemetryConfig, TelemetryFilter

from perdure.cli.output import note, one_line


class _Lines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        cause = f": {record.exc_info[1]!r}" if record.exc_info and record.exc_info[1] else ""
        note(one_line(f"{record.levelname.capitalize()}: {record.getMessage()}{cause}", 1000))


@cache
def route_logs() -> None:
    logging.getLogger().addHandler(_Lines())
    # Temporal warns of every failed attempt, which the run's own log already tells of.
    logging.getLogger("temporalio.activity").setLevel(logging.ERROR)
    core = LoggingConfig(TelemetryFilter("ERROR", "ERROR"), LogForwardingConfig(logging.getLogger("temporalio")))
    Runtime.set_default(Runtime(telemetry=TelemetryConfig(logging=core)), error_if_already_set=False)
