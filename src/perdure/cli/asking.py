"""Asks the person at the terminal to decide a request."""

import asyncio
import os
import sys
import termios
from contextlib import suppress
from typing import Any

from perdure.cli import answers
from perdure.cli.cards import show_request
from perdure.cli.screen import Screen, styled
from perdure.cli.words import brief
from perdure.core.requests import merge
from perdure.core.types import describe
from perdure.errors import InvalidError
from perdure.starter.client import Client
from perdure.starter.views import Receipt, Request

RECHECK_SECONDS = 1.0
_DECISIONS = {"approve": "approved", "yes": "approved", "reject": "rejected", "no": "rejected", "raise": "raised"}


class Later(Exception):
    """The person leaves the request open."""


def can_ask() -> bool:
    if not (os.isatty(0) and os.isatty(2)):
        return False
    # A background job that read its terminal would be stopped, and its worker with it.
    with suppress(OSError):
        return os.tcgetpgrp(0) == os.getpgrp()
    return True


async def ask(screen: Screen, client: Client, request: Request, by: str | None) -> Receipt | None:
    """Ask until a decision is taken. None if the request closes or changes first. Raises Later."""
    screen.line()
    show_request(screen, request)
    while True:
        form = _Form(screen, request)
        filling, changing = asyncio.create_task(form.fill()), asyncio.create_task(_changed(client, request))
        try:
            await asyncio.wait([filling, changing], return_when=asyncio.FIRST_COMPLETED)
        finally:
            changing.cancel()
            if interrupted := filling.cancel():
                screen.line()
        if interrupted:
            changing.result()
            screen.line(("The request has changed or closed meanwhile.", "yellow"))
            return None
        decision, data = filling.result()
        receipt = await client.decide(request.run, decision, request, by=by, comment=form.comment, data=data)
        if receipt.status != "refused":
            screen.line()
            return receipt
        screen.prose(f"Refused: {receipt.reason}", "red")


async def _changed(client: Client, request: Request) -> None:
    while (now := answers.choose(await client.get(request.run), request.id)) and now.revision == request.revision:
        await asyncio.sleep(RECHECK_SECONDS)


class _Form:
    def __init__(self, screen: Screen, request: Request) -> None:
        self._screen = screen
        self._request = request
        self._edits: dict[str, Any] = {}
        self.comment: str | None = None
        # Keys pressed before the question was on the screen are no answer to it.
        termios.tcflush(0, termios.TCIFLUSH)

    async def fill(self) -> tuple[str, Any]:
        while True:
            try:
                if decided := await self._turn():
                    return decided
            except InvalidError as error:
                self._screen.prose(error.message, "red")

    async def _turn(self) -> tuple[str, Any] | None:
        request, accepts = self._request, self._request.accepts or {}
        match request.kind:
            case "ask":
                return "answered", await self._answer()
            case "approval":
                words = ["approve", "reject", *["edit"] * bool(request.accepts and request.data), "comment"]
            case "confirm":
                words = ["yes", "no"]
            case "budget":
                words = ["raise", "stop"]
            case _:
                words = request.choices
        word = await self._choose([*words, "later"])
        match word:
            case "later":
                raise Later
            case "comment":
                self.comment = await self._read("Comment: ") or None
            case "edit":
                await self._edit()
            case "raise":
                limits = [f"{name}={await self._read(f'New limit of {name}: ')}" for name in accepts["required"]]
                return answers.interpret(request, "raised", limits, None)
            case "done":
                result = await self._read(f"Its result ({describe(accepts)}): ")
                return answers.interpret(request, word, (), result or None)
            case _:
                decision = _DECISIONS.get(word, word)
                return decision, (self._edits or None) if decision == "approved" else None
        return None

    async def _answer(self) -> Any:
        accepts = self._request.accepts or {}
        if not (fields := accepts.get("properties")):
            if not (text := await self._read("Your answer (or Enter for later): ")):
                raise Later
            return answers.typed("answer", text, accepts)
        self._screen.line(("Enter leaves a field out. Leave them all out to answer later.", "dim"))
        given = {name: await self._read(f"{name} ({describe(part)}): ") for name, part in fields.items()}
        if not any(given.values()):
            raise Later
        return answers.edits(self._request, [f"{name}={text}" for name, text in given.items() if text])

    async def _edit(self) -> None:
        self._screen.line(("Enter keeps a value.", "dim"))
        for name, value in merge(self._request.data, self._edits).items():
            if text := await self._read(f"{name} [{brief(value, 40)}]: "):
                self._edits = merge(self._edits, answers.edits(self._request, [f"{name}={text}"]))
        self._screen.line("To be approved: ", (brief(merge(self._request.data, self._edits), 1000), "bold"))

    async def _choose(self, words: list[str]) -> str:
        menu = [part for word in words for part in ("[", (word[0], "bold cyan"), f"]{word[1:]}  ")]
        while True:
            typed = (await self._read(*menu, "> ")).lower()
            for word in words:
                if typed and (word.startswith(typed) or _means(typed) == _DECISIONS.get(word, word)):
                    return word

    async def _read(self, *prompt: str | tuple[str, str]) -> str:
        """Reads without blocking the worker that this process may host. The end of input means later."""
        self._screen.console.print(styled(*prompt), end="", soft_wrap=True)
        loop, ready = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(0, ready.set)
        try:
            await ready.wait()
        finally:
            loop.remove_reader(0)
        if not (line := os.read(0, 2**16)):
            self._screen.line()
            raise Later
        return line.decode(sys.stdin.encoding, "replace").strip()


def _means(typed: str) -> str | None:
    return _DECISIONS.get({"y": "yes", "n": "no"}.get(typed, typed))
