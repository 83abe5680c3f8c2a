import asyncio
import socket
import subprocess
import sys
import threading
from datetime import date
from urllib.request import urlopen

import aiohttp
import httpx2
import pytest
import requests

from perdure.tools.decorator import ToolError, idempotency_key, tool


@pytest.fixture
def named(monkeypatch):
    """Makes a function a tool of an imported module, and gives its name."""

    def name(function, **settings):
        module = sys.modules.get("made_here") or type(sys)("made_here")
        monkeypatch.setitem(sys.modules, "made_here", module)
        setattr(module, function.__name__, tool(**settings)(function))
        return f"made_here.{function.__name__}"

    return name


async def test_arguments_arrive_typed_and_the_result_leaves_plain(toolbox, named):
    def shift(day: date, /, notes: list, by: int = 1, **rest) -> tuple[date, dict]:
        notes[0].append("changed")
        return day.replace(day=day.day + by), rest

    args = {"day": "2024-05-01", "notes": [[]], "more": "\0"}
    assert await toolbox().call("tool", tool=named(shift), args=args) == ["2024-05-02", {"more": "\0"}]
    assert args["notes"] == [[]]


async def test_every_bad_argument_is_named_before_the_tool_runs(toolbox, named):
    def pay(order: str, amount: float): ...

    error = await toolbox().refusal("tool", tool=named(pay), args={"ordr": "1", "amount": "lots"})
    assert (error.code, error.retry) == ("bad_arguments", False)
    for said in ("'order' is missing", "Did you mean 'order'?", "'amount'"):
        assert said in error.message
    for args in ({"order": "1", "amount": True}, {"order": "1", "amount": "NaN"}, ["1", 2]):
        assert (await toolbox().refusal("tool", tool=named(pay), args=args)).code == "bad_arguments"


async def test_hundreds_of_blocking_tools_run_at_once_each_with_its_key(toolbox, named):
    together = threading.Barrier(300, timeout=60)

    def blocking():
        together.wait()
        return idempotency_key()

    async def waiting():
        await asyncio.sleep(0)
        return await asyncio.to_thread(idempotency_key)

    box, keys = toolbox(), [str(n) for n in range(300)]
    for name in (named(blocking), named(waiting)):
        assert await asyncio.gather(*(box.call("tool", key, tool=name) for key in keys)) == keys


@pytest.mark.parametrize("raised", [ValueError("no"), SystemExit(3), StopIteration(), ValueError("\ud800" * 10**5)])
async def test_an_exception_is_retryable_and_says_where(toolbox, named, raised):
    def blocking():
        raise raised.with_traceback(None)

    async def waiting():
        raise raised.with_traceback(None)

    for function in (blocking, waiting)[: 1 if isinstance(raised, StopIteration) else 2]:
        error = await toolbox().failure("tool", tool=named(function))
        assert (error.code, error.retry, error.unknown) == ("tool_failed", True, False)
        assert f"{__file__}:{function.__code__.co_firstlineno + 1}: {type(raised).__name__}" in error.message
        assert len(error.message.encode()) < 20_000


async def test_a_deliberate_failure_has_a_known_outcome(toolbox, named):
    def pay(retry: bool):
        raise ToolError("Card declined.", retry=retry) from TimeoutError()

    for retry in (False, True):
        error = await toolbox().failure("tool", tool=named(pay), args={"retry": retry})
        assert (error.retry, error.unknown) == (retry, False)
        assert "Card declined." in error.message


async def with_aiohttp(url):
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(sock_read=0.5)) as session:
        await session.post(url, raise_for_status=True)


CLIENTS = {
    "urllib": lambda url: urlopen(url, b"x", timeout=0.5),
    "requests": lambda url: requests.post(url, timeout=0.5).raise_for_status(),
    "httpx": lambda url: httpx2.post(url, timeout=0.5).raise_for_status(),
    "aiohttp": lambda url: asyncio.run(with_aiohttp(url)),
}


@pytest.mark.parametrize("client", CLIENTS)
async def test_a_write_is_unknown_only_if_the_server_may_have_acted(toolbox, named, client):
    async def serve(reader, writer):
        fate = (await reader.readuntil(b"\r\n\r\n")).split()[1][1:]
        if fate.isdigit():
            writer.write(b"HTTP/1.1 %s No\r\nContent-Length: 0\r\n\r\n" % fate)
        if fate != b"drop":
            await reader.read(100)
            await reader.read(100)
        writer.close()

    def pay(url: str):
        try:
            CLIENTS[client](url)
        except Exception as error:
            raise RuntimeError("the bank failed") from error

    box, name = toolbox(), named(pay)
    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        for fate, unknown in {"drop": True, "hang": True, "500": True, "402": False}.items():
            url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/{fate}"
            assert (await box.failure("tool", tool=name, args={"url": url})).unknown is unknown, fate
        # A client's error can keep its connection open, and the server would wait for that.
        server.close_clients()
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        assert not (
            await box.failure("tool", tool=name, args={"url": f"http://127.0.0.1:{deaf.getsockname()[1]}"})
        ).unknown


async def test_a_refusal_after_a_timeout_does_not_clear_the_doubt(toolbox, named):
    def pay():
        try:
            raise TimeoutError
        except TimeoutError:
            raise ConnectionRefusedError from None

    assert (await toolbox().failure("tool", tool=named(pay))).unknown


@pytest.mark.parametrize("returned", [{"a": object()}, {"a": float("nan")}, {"a": "\ud800"}, "text"])
@pytest.mark.parametrize("effect", ["read", "write"])
async def test_a_result_that_is_no_use_leaves_a_write_unknown(toolbox, named, returned, effect):
    def act() -> dict:
        return returned

    error = await toolbox().failure("tool", tool=named(act, effect=effect))
    assert (error.code, error.retry, error.unknown) == ("bad_result", False, effect == "write")


async def test_cancelling_reaches_an_async_tool_but_its_own_cancellation_is_a_failure(toolbox, named):
    async def slow():
        await asyncio.Event().wait()

    async def broken():
        raise asyncio.CancelledError

    action = await toolbox().prepare("tool", {"tool": named(slow)})
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(action.run("key"), 0.05)
    assert (await toolbox().failure("tool", tool=named(broken))).unknown


def test_a_tool_that_hangs_does_not_hold_the_process(write_module, tmp_path):
    script = """
        import asyncio, threading
        from perdure.config import Config
        from perdure.tools.toolbox import Toolbox
        @tool
        def hang(): threading.Event().wait()
        async def main():
            action = await Toolbox(Config()).prepare("tool", {"tool": "__main__.hang"})
            await asyncio.wait([asyncio.create_task(action.run("key"))], timeout=0.1)
        asyncio.run(main())
    """
    assert subprocess.run([sys.executable, write_module("app.py", script)], cwd=tmp_path, timeout=60).returncode == 0


async def test_an_environment_forbids_writes_and_named_tools(toolbox, write_module, monkeypatch):
    write_module("shop/admin.py", "@tool(effect='read')\ndef peek(): ...")
    write_module("shop/other.py", "from shop.admin import peek")
    box = toolbox(environments={"ci": {"forbid_writes": True}, "shut": {"forbid_tools": ["shop.admin.*", "http"]}})
    url = {"url": "http://127.0.0.1/", "origin": "http://127.0.0.1"}

    monkeypatch.setenv("PERDURE_ENV", "ci")
    assert await box.call("tool", tool="shop.admin.peek") is None
    written = await box.refusal("tool", tool="perdure.files.write", args={"path": "a", "text": ""})
    assert written.code == (await box.refusal("http", method="POST", **url)).code == "forbidden"

    monkeypatch.setenv("PERDURE_ENV", "shut")
    for name in ("shop.admin.peek", "shop.other.peek"):
        assert (await box.refusal("tool", tool=name)).code == "forbidden"
    assert (await box.refusal("http", **url)).code == "forbidden"
