import asyncio
import socket
import subprocess
import sys
import threading
from pathlib import Path

import psutil
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

SERVER = str(Path(__file__).with_name("mcp_fixture_server.py"))
STDIO = {"command": sys.executable, "args": [SERVER]}


@pytest.fixture
def http_server():
    """Its settings, and a function that starts a process on its port. The port outlives each process."""
    processes = []
    with socket.create_server(("127.0.0.1", 0)) as listener:

        def start():
            command = [sys.executable, SERVER, str(listener.fileno())]
            processes.append(subprocess.Popen(command, pass_fds=[listener.fileno()]))

        yield {"url": f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"}, start
    for process in processes:
        process.kill()
        process.wait()


@pytest.fixture(params=["stdio", "http"])
def server(request, http_server):
    settings, start = (STDIO, lambda: None) if request.param == "stdio" else http_server
    start()
    return settings, start


async def ended(pid):
    async with asyncio.timeout(30):
        try:
            while psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                await asyncio.sleep(0.02)
        except psutil.NoSuchProcess:
            pass


async def test_tools_are_listed_checked_and_called(toolbox, server):
    box = toolbox(mcp={"shop": {**server[0], "reads": ["get_*"], "idempotent": ["refuse"]}})
    listed = {each.name.removeprefix("mcp:shop/"): each for each in await box.signatures(["mcp:shop", "mcp:shop/add"])}
    assert len(listed) == 7
    assert [name for name in listed if listed[name].repeatable] == ["get_text", "get_variable", "get_call", "refuse"]
    assert (listed["add"].description, listed["add"].effect) == ("Add two numbers.", "write")
    assert len(await box.signatures(["mcp:shop/get_*"])) == 3

    sums = await asyncio.gather(*(box.call("tool", tool="mcp:shop/add", args={"a": n, "b": 1}) for n in range(20)))
    assert sums == [{"sum": n + 1} for n in range(20)]
    assert await box.call("tool", tool="mcp:shop/get_text", args={"size": 2 * 10**6}) == "x" * 2 * 10**6
    assert (await box.call("tool", "k7", tool="mcp:shop/get_call"))["key"] == "k7"

    bad = await box.refusal("tool", tool="mcp:shop/add", args={"a": "one"})
    assert bad.code == "bad_arguments"
    assert "'a'" in bad.message and '"b"' in bad.message
    assert "Did you mean 'add'?" in (await box.refusal("tool", tool="mcp:shop/ad")).message
    assert "Did you mean 'shop'?" in (await box.refusal("tool", tool="mcp:shp/add")).message
    refused = await box.failure("tool", tool="mcp:shop/refuse")
    assert (refused.code, refused.retry, refused.unknown) == ("tool_failed", False, False)
    assert "Out of stock." in refused.message


async def test_a_server_that_dies_leaves_only_the_call_in_flight_unknown(toolbox, server):
    settings, restart = server
    box = toolbox(mcp={"shop": settings})
    first = (await box.call("tool", tool="mcp:shop/get_call"))["pid"]
    died = await box.failure("tool", tool="mcp:shop/die")
    assert (died.code, died.retry, died.unknown) == ("mcp_unavailable", True, True)
    restart()
    second = (await box.call("tool", tool="mcp:shop/get_call"))["pid"]

    psutil.Process(second).kill()
    await ended(second)
    restart()
    assert len({first, second, (await box.call("tool", tool="mcp:shop/get_call"))["pid"]}) == 3


async def test_a_call_that_times_out_or_is_cancelled_leaves_the_session_open(toolbox, server):
    box = toolbox(mcp={"shop": server[0]})
    before = await box.call("tool", tool="mcp:shop/get_call")
    hang = await box.prepare("tool", {"tool": "mcp:shop/hang"})
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(hang.run("key"), 0.1)
    # Shortened only now, since starting a server on a busy machine takes a while.
    settings = vars(box._config.mcp["shop"])
    settings["timeout"] = 0.5
    late = await box.failure("tool", tool="mcp:shop/hang")
    assert (late.code, late.retry, late.unknown) == ("timeout", True, True)
    settings["timeout"] = 30
    assert await box.call("tool", tool="mcp:shop/get_call") == before


async def test_a_child_gets_only_the_listed_variables_and_ends_with_the_toolbox(toolbox, monkeypatch):
    monkeypatch.setenv("LISTED", "yes")
    monkeypatch.setenv("UNLISTED", "yes")
    box = toolbox(mcp={"shop": {**STDIO, "env": ["LISTED"]}}, environments={"default": {"forbid_tools": ["*/die"]}})
    for name, value in {"LISTED": "yes", "UNLISTED": "unset"}.items():
        assert await box.call("tool", tool="mcp:shop/get_variable", args={"name": name}) == value
    assert len(await box.signatures(["mcp:shop/*"])) == 6
    pid = (await box.call("tool", tool="mcp:shop/get_call"))["pid"]
    await box.close()
    assert not psutil.pid_exists(pid)


async def test_a_child_cannot_put_a_secret_in_the_log(toolbox, monkeypatch, capfd):
    monkeypatch.setenv("SHOP_TOKEN", "tok-51c2e7a90b")
    talkative = {"command": "sh", "args": ["-c", 'echo "Refused: $SHOP_TOKEN" >&2'], "env": ["SHOP_TOKEN"]}
    await toolbox(mcp={"shop": talkative}).refusal("tool", tool="mcp:shop/add")
    for thread in threading.enumerate():
        if thread.name == "perdure-mcp-stderr":
            await asyncio.to_thread(thread.join, 30)
    assert capfd.readouterr().err == "Refused: [redacted]\n"


async def test_a_secret_reaches_an_http_server(toolbox, http_server, monkeypatch):
    monkeypatch.setenv("SHOP", "s3cret-value")
    settings, start = http_server
    start()
    servers = {name: {**settings, "secret": name} for name in ("near", "far")}
    box = toolbox(mcp=servers, secrets={"near": {"env": "SHOP"}, "far": {"env": "SHOP", "hosts": ["example.com"]}})
    assert (await box.call("tool", tool="mcp:near/get_call"))["auth"] == "Bearer s3cret-value"
    assert (await box.refusal("tool", tool="mcp:far/get_call")).code == "forbidden_host"


async def test_an_endless_list_is_refused(toolbox, monkeypatch):
    monkeypatch.setenv("ENDLESS", "1")
    box = toolbox(mcp={"shop": {**STDIO, "env": ["ENDLESS"]}})
    assert (await box.refusal("tool", tool="mcp:shop/add")).code == "too_large"


async def test_a_server_out_of_reach_says_why_and_whether_to_retry(toolbox, tmp_path):
    async def unauthorised(request):
        return web.Response(status=401)

    async with RawTestServer(unauthorised) as locked:
        with socket.socket() as deaf:
            deaf.bind(("127.0.0.1", 0))
            for settings, retry, said in [
                ({"command": str(tmp_path / "absent")}, False, "absent"),
                ({"command": sys.executable, "args": ["-c", ""]}, True, "closed"),
                (
                    {"command": sys.executable, "args": ["-c", "import sys; sys.stdin.read()"], "timeout": "300ms"},
                    True,
                    "0.3 s",
                ),
                ({"url": f"http://127.0.0.1:{deaf.getsockname()[1]}"}, True, "Connect"),
                ({"url": str(locked.make_url("/"))}, False, "401"),
            ]:
                error = await toolbox(mcp={"shop": settings}).refusal("tool", tool="mcp:shop/add")
                assert (error.code, error.retry) == ("mcp_unavailable", retry), error
                assert said in error.message
