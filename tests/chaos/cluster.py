"""The processes of a chaos run, and what is done to them. Each was started here, and is named by its pid."""

import asyncio
import os
import random
import signal
import subprocess
import sys
from contextlib import suppress
from itertools import count
from pathlib import Path

import psutil

from perdure.stack import Stack
from tests.chaos import ledger
from tests.kit.project import REPO

PROJECT = Path(__file__).parent / "project"
FAULTS = [(target, fault) for target in ("worker", "temporal", "postgres") for fault in ("kill", "freeze", "restart")]


def _signal(processes, number):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


class Cluster:
    def __init__(self, folder, model_url, workers, plants):
        self.stack = Stack(folder / "home", notice=lambda line: None)
        self.workers = [None] * workers
        self.crashed = []
        self._folder, self._model_url, self._plants = folder, model_url, plants
        self._numbers = count(1)
        self._busy = set()

    def spawn(self, seat):
        name = f"w{next(self._numbers)}"
        own = {
            "CHAOS_WORKER": name,
            "CHAOS_PLANTS": " ".join(self._plants),
            "OPENAI_BASE_URL": self._model_url.replace("/v1", f"/{name}/v1"),
            "PYTHONPATH": str(REPO),
        }
        with (self._folder / f"{name}.log").open("w") as log:
            command = [sys.executable, "-m", "tests.chaos.worker"]
            process = subprocess.Popen(command, cwd=PROJECT, env=os.environ | own, stdout=log, stderr=log)
        self.workers[seat] = name, process

    async def supervise(self):
        """A worker may refuse to start during an outage. One that is up must never end by itself."""
        while True:
            await asyncio.sleep(0.5)
            for seat, (name, process) in enumerate(self.workers):
                if seat not in self._busy and process.poll() is not None:
                    self.crashed += [name] * self.is_up(name)
                    self.spawn(seat)

    def is_up(self, name):
        return any(entry["what"] == "up" for entry in ledger.entries(name))

    def stop_workers(self, how):
        for _, process in filter(None, self.workers):
            process.send_signal(how)
        for _, process in filter(None, self.workers):
            with suppress(subprocess.TimeoutExpired):
                process.wait(90)
            process.kill()

    def service(self, name):
        """A server and its children."""
        server = psutil.Process(next(service.pid for service in self.stack.status() if service.name == name))
        return [server, *server.children()]

    async def disturb(self, seed, pause, enough):
        """Every kind of fault comes once in each round. They overlap, except on one target."""
        luck = random.Random(seed)
        async with asyncio.TaskGroup() as faults:
            while not enough.is_set():
                for target, fault in luck.sample(FAULTS, len(FAULTS)):
                    target = luck.randrange(len(self.workers)) if target == "worker" else target
                    # Either side of the 4 s after which a silent call is taken for lost.
                    seconds = luck.choice([1.5, 5, 2 * pause]) if fault == "freeze" else luck.uniform(0, pause / 2)
                    await asyncio.sleep(luck.uniform(0.5, 1.5) * pause)
                    while not self._is_ready(target):
                        await asyncio.sleep(0.1)
                    self._busy.add(target)
                    faults.create_task(self._strike(target, fault, seconds))

    def _is_ready(self, target):
        """On a slow machine, workers would otherwise be killed faster than they can start."""
        return target not in self._busy and (
            isinstance(target, str) or all(self.is_up(name) for name, _ in self.workers)
        )

    async def _strike(self, target, fault, seconds):
        if isinstance(target, str):
            name, processes = target, self.service(target)
        else:
            name, worker = self.workers[target]
            processes = [psutil.Process(worker.pid)]
        ledger.note(fault, name)
        if fault == "freeze":
            _signal(processes, signal.SIGSTOP)
            try:
                await asyncio.sleep(seconds)
            finally:
                _signal(processes, signal.SIGCONT)
        elif isinstance(target, str):
            _signal(processes * (fault == "kill"), signal.SIGKILL)
            await asyncio.to_thread(self.stack.stop, target)
            await asyncio.sleep(seconds)
            await asyncio.to_thread(getattr(self.stack, target))
        else:
            worker.send_signal(signal.SIGKILL if fault == "kill" else signal.SIGTERM)
            await asyncio.to_thread(worker.wait)
            self.spawn(target)
        ledger.note("back", name)
        self._busy.remove(target)
