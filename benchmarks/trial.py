"""One contestant on one workload, on servers that nothing else has used."""

import os
import subprocess
from dataclasses import dataclass

import psutil

from benchmarks.contestants import CONTESTANTS
from benchmarks.place import Place, cpu_seconds, fresh_place, memory_bytes
from benchmarks.workloads import WORKLOADS

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}


@dataclass
class Trial:
    seconds: float
    cpu: dict[str, float]
    """Seconds, by process."""
    memory: int
    stored: int


def run_trial(name: str, workload: str, *, lean: bool = False) -> Trial:
    with fresh_place(OPENAI_API_KEY="unused", PERDURE_MODEL="scripted", BENCH_LEAN="1" * lean) as place:
        model = place.spawn("-m", "benchmarks.model", str(WORKLOADS[workload].delay), **PIPES)
        os.environ.update(BENCH_POSTGRES=place.stack.postgres(), OPENAI_BASE_URL=_line(model))
        if CONTESTANTS[name].uses_temporal:
            os.environ["BENCH_TEMPORAL"] = place.stack.temporal()
        contestant = place.spawn(
            "-m", "benchmarks.contestants", name, workload, python=CONTESTANTS[name].python, **PIPES
        )
        _line(contestant)

        def everyone() -> dict[str, list[psutil.Process]]:
            return {
                "python": [psutil.Process(contestant.pid)],
                "model": [psutil.Process(model.pid)],
                **place.processes(),
            }

        stored = _stored(place)
        before = {part: cpu_seconds(processes) for part, processes in everyone().items()}
        print(file=contestant.stdin, flush=True)
        seconds = float(_line(contestant))
        cpu = {part: cpu_seconds(processes) - before[part] for part, processes in everyone().items()}
        memory = sum(memory_bytes(processes) for part, processes in everyone().items() if part != "model")
        return Trial(seconds, cpu, memory, _stored(place) - stored)


def _stored(place: Place) -> int:
    return place.postgres_bytes() + place.temporal_bytes()


def _line(process: subprocess.Popen) -> str:
    if not (line := process.stdout.readline().strip()):
        raise SystemExit(f"{' '.join(process.args[1:])} stopped.")
    return line
