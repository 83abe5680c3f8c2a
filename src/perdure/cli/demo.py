"""The demo: a refund whose worker is killed while it waits, told with real processes and a real model."""

import asyncio
import json
import shlex
import subprocess
import tempfile
from pathlib import Path

from perdure.cli.asking import Later, ask, can_ask
from perdure.cli.board import Board
from perdure.cli.cards import show_request
from perdure.cli.live import show_live
from perdure.cli.options import open_client
from perdure.cli.project import example, write_project
from perdure.cli.report import show_outcome
from perdure.cli.screen import Screen
from perdure.cli.serving import log_file, start_worker
from perdure.cli.small_model import prepare_model
from perdure.cli.words import command, counted
from perdure.config import load_config
from perdure.starter.client import Client
from perdure.starter.views import Run

FLOW = "workflows/refund.yaml"
ORDER = "A-17"


def _is_the_example(root: Path) -> bool:
    """A changed flow or tool might move real money."""
    files = (FLOW, "activities/billing.py")
    return all((root / file).is_file() and (root / file).read_bytes() == example(file) for file in files)


def _scratch_project() -> Path:
    root = Path(tempfile.mkdtemp(prefix="perdure-demo-"))
    write_project(root)
    return root


async def run_demo(message: str, *, no_ask: bool) -> int:
    root = load_config().root
    client = open_client(root if _is_the_example(root) else _scratch_project())
    prepare_model(client.load(client.config.root / FLOW), client.config)
    async with client:
        if not await client.workers():
            return await _Story(client).tell(message, asks=can_ask() and not no_ask)
    # Another worker would take the run over, and the kill would show nothing.
    async with open_client(_scratch_project()) as client:
        return await _Story(client).tell(message, asks=can_ask() and not no_ask)


class _Story:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._root = client.config.root
        self._screen = Screen.for_results()
        self._program = client.load(self._root / FLOW)
        self._board = Board(self._program)
        self._workers: list[subprocess.Popen[bytes]] = []
        self._earlier = self._payments()

    async def tell(self, message: str, *, asks: bool) -> int:
        try:
            return await self._tell(message, asks)
        finally:
            for worker in self._workers:
                worker.terminate()
                worker.wait()

    async def _tell(self, message: str, asks: bool) -> int:
        client, screen = self._client, self._screen
        self._chapter(1, "A customer writes, and a model reads it")
        screen.prose(f'  "{message}"')
        first = await self._worker()
        waiting = await self._follow(await client.start(self._program, {"message": message, "order": ORDER}))
        if not waiting.waiting:
            screen.line()
            show_outcome(screen, waiting)
            if waiting.status == "completed":
                screen.prose("The model did not take this for a refund, so there is no approval to wait for.")
            return 1

        self._chapter(2, "The run waits for a person, and its worker is killed")
        first.kill()
        first.wait()
        while await client.workers():
            await asyncio.sleep(0.05)
        screen.line("  ", (f"kill -9 {first.pid}", "bold red"))
        screen.line(f"  No worker is up. The run is still {(await client.get(waiting)).status}, and nothing is paid.")

        self._chapter(3, "The decision arrives while no worker is up")
        if not await self._decide(waiting, asks):
            screen.line()
            show_outcome(screen, await client.get(waiting), cards=False)
            screen.line(f"The project is in {self._root}")
            return 0
        screen.line("  Temporal holds the decision until a worker comes.")

        self._chapter(4, "A new worker goes on from there")
        await self._worker()
        ended = await self._follow(waiting)
        screen.line()
        show_outcome(screen, ended)
        return await self._evidence(waiting, ended)

    def _chapter(self, number: int, title: str) -> None:
        self._screen.line()
        self._screen.line((f"{number}. {title}", "bold magenta"))

    async def _worker(self) -> subprocess.Popen[bytes]:
        self._workers.append(worker := await start_worker(self._client, "worker", log_file()))
        self._screen.line((f"  Worker {len(self._workers)} is up, as process {worker.pid}.", "dim"))
        return worker

    async def _follow(self, run: Run) -> Run:
        await show_live(self._screen, self._board, self._client.watch(run, after=self._board.seq))
        return await self._client.get(run)

    async def _decide(self, run: Run, asks: bool) -> bool:
        if asks:
            try:
                await ask(Screen.for_progress(), self._client, run.waiting[0], None)
            except Later:
                return False
            return True
        show_request(self._screen, run.waiting[0])
        self._screen.line("  Nobody is asked here, so the demo approves it itself. On a terminal, you would.")
        return (await self._client.approve(run, run.waiting[0], by="demo")).status != "refused"

    def _payments(self) -> set[Path]:
        return set((self._root / "files" / "payments").glob("*.json"))

    async def _evidence(self, before: Run, after: Run) -> int:
        screen, stack = self._screen, self._client.connection.stack
        self._chapter(5, "The evidence")
        paid = sorted(self._payments() - self._earlier)
        ledger = [f"{json.loads(file.read_bytes())['amount']:g}, in {file.relative_to(self._root)}" for file in paid]
        repeated = after.usage.calls - before.usage.calls
        first, second = self._workers
        facts = [
            ("Payments", "\n".join([f"{counted(len(paid), 'payment')} in the ledger", *ledger])),
            ("Model calls", f"{before.usage.calls} before the kill, {repeated} after it"),
            ("Workers", f"{first.pid} ended by signal {-first.returncode}; {second.pid} finished the run"),
        ]
        screen.facts(facts)
        screen.line()
        screen.line("To look further:")
        if not Path.cwd().is_relative_to(self._root):
            screen.line("  ", (f"cd {shlex.quote(str(self._root))}", "cyan"))
        screen.line("  ", (command("show", after.id), "cyan"))
        if stack:
            ui = next(service.ui_url for service in stack.status() if service.ui_url)
            screen.line("  ", (f"{ui}/namespaces/default/workflows/{after.id}", "cyan"))
            screen.line("The services run until ", ("perdure down", "cyan"), ".")
        owed = int("pay" not in after.skipped)
        return int((after.status, len(paid), repeated) != ("completed", owed, 0))
