"""Temporal's development server, set up to keep its data and to be quick."""

import json
import subprocess
import time
from typing import Any

from perdure.stack.daemon import Daemon, Record
from perdure.stack.ports import HOST, is_listening

RETENTION_DAYS = 3650
NAMESPACE_REFRESH_SECONDS = 0.5
UNTHROTTLED = 100_000

SETTINGS: dict[str, bool | int | str] = {
    "system.enableActivityEagerExecution": True,
    "system.namespaceCacheRefreshInterval": f"{NAMESPACE_REFRESH_SECONDS}s",
    "history.transferProcessorMaxPollRPS": 1000,
    # A closed workflow can be deleted only after the next of these checkpoints, which come every 30 s by default.
    "history.transferProcessorUpdateAckInterval": "1s",
    # The list of workflows is the server's costliest work, and shares SQLite's one connection with all else. With one
    # writer, a start or a step waits behind one of its rows at most.
    "history.visibilityProcessorSchedulerWorkerCount": 1,
    # Only this kind of server reads the names of search attributes again for each request.
    "system.forceSearchAttributesCacheRefreshOnRead": False,
    # No timer or retry can fire sooner than this shift, which is a second by default.
    "history.timerProcessorMaxTimeShift": "20ms",
    "history.timerProcessorMaxPollRPS": 1000,
    # A frozen worker's open polls swallow tasks until its connection is dropped, by default after 70 s. This is
    # sooner than its calls are given to others.
    "frontend.keepAliveTime": "1s",
    "frontend.keepAliveTimeout": "2s",
    # Each time in a row that a workflow task is lost, the next loss takes longer to notice: by default, up to 10 min.
    "history.workflowTaskRetryMaxInterval": "20s",
    # One server has nothing to share out between partitions.
    "matching.numTaskqueueReadPartitions": 1,
    "matching.numTaskqueueWritePartitions": 1,
    "frontend.rps": UNTHROTTLED,
    "frontend.namespaceRPS": UNTHROTTLED,
    "frontend.namespaceRPS.visibility": UNTHROTTLED,
    "frontend.namespaceCount": UNTHROTTLED,
    "frontend.persistenceMaxQPS": UNTHROTTLED,
    "history.rps": UNTHROTTLED,
    "history.persistenceMaxQPS": UNTHROTTLED,
    "matching.rps": UNTHROTTLED,
    "matching.persistenceMaxQPS": UNTHROTTLED,
}

# Listing one workflow changes a page in each of some sixty indexes. The last three keep most of that off the disk.
PRAGMAS = {
    "journal_mode": "wal",
    "synchronous": "full",
    "cache_size": -32768,
    "temp_store": "memory",
    "wal_autocheckpoint": 8000,
}


class Temporal(Daemon):
    name = "temporal"
    title = "Temporal"
    port_names = ("grpc", "ui", "http", "metrics")
    # With one SQLite connection it gains nothing from the last core, and a worker does.
    spares_a_core = True

    def prepare(self, previous: Record) -> None:
        self.programs.find("temporal")

    def process_options(self) -> dict[str, Any]:
        options = super().process_options()
        # Trades memory for the CPU time that the server shares with the worker.
        options["env"] |= {"GOGC": "400", "GOMEMLIMIT": "1GiB"}
        return options

    def command(self, chosen: dict[str, int]) -> list[str]:
        return [
            str(self.programs.find("temporal")),
            "server",
            "start-dev",
            f"--ip={HOST}",
            f"--port={chosen['grpc']}",
            f"--ui-port={chosen['ui']}",
            f"--http-port={chosen['http']}",
            f"--metrics-port={chosen['metrics']}",
            # Relative, because the server puts the name into a URL unescaped.
            "--db-filename=temporal.db",
            *(f"--sqlite-pragma={key}={value}" for key, value in PRAGMAS.items()),
            *(f"--dynamic-config-value={key}={json.dumps(value)}" for key, value in SETTINGS.items()),
        ]

    def is_ready(self, record: Record) -> bool:
        """Ready once it has accepted the long retention: the server has no flag for that."""
        if not is_listening(record.ports["grpc"]):
            return False
        update = [str(self.programs.find("temporal")), "operator", "namespace", "update", "--namespace=default"]
        update += [f"--retention={RETENTION_DAYS * 24}h", f"--address={self.address(record)}", "--command-timeout=10s"]
        if subprocess.run(update, capture_output=True, **self.process_options()).returncode:
            return False
        # A run that closed before the server reread its namespaces would still be deleted after a day.
        time.sleep(NAMESPACE_REFRESH_SECONDS)
        return True

    def address(self, record: Record) -> str:
        return f"{HOST}:{record.ports['grpc']}"

    def ui_url(self, record: Record) -> str:
        return f"http://{HOST}:{record.ports['ui']}"
