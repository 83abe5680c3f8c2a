import hashlib
import io
import json
import random
import subprocess
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil
import pytest

from perdure.errors import PerdureError
from perdure.stack.programs import Bundle, Programs

HELLO = Bundle("hello", "Hello", ("hello >=1,<2",), ("hello",))
INDEX = {"name": "hello", "version": "1.0", "build": "0", "build_number": 0, "depends": [], "subdir": "noarch"}


def package():
    files = {
        "info/index.json": json.dumps(INDEX).encode(),
        "info/files": b"bin/hello\nballast\n",
        "bin/hello": b"#!/bin/sh\necho hello\n",
        "ballast": random.Random(0).randbytes(50_000),
    }
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:bz2") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(content), 0o755
            archive.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


class Channel(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_error(404)

    def do_GET(self):
        server, body = self.server, self.server.package
        if server.fault == "refuses":
            return self.send_error(403)
        if self.path.endswith("/repodata.json"):
            record = {**INDEX, "sha256": hashlib.sha256(body).hexdigest(), "size": len(body)}
            packages = {"hello-1.0-0.tar.bz2": record} if "/noarch/" in self.path else {}
            body = json.dumps({"packages": packages}).encode()
        elif not self.path.endswith(".tar.bz2"):
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if body is server.package:
            server.downloads += 1
            if server.fault:
                body = body[: len(body) // 2]
            if server.fault == "stalls":
                self.wfile.write(body)
                server.stalled.set()
                return self.rfile.read()
        return self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def channel(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Channel) as server:
        server.package, server.fault, server.downloads, server.stalled = package(), None, 0, threading.Event()
        monkeypatch.setenv("PERDURE_CONDA_CHANNEL", f"http://me:hunter2@127.0.0.1:{server.server_port}/mirror")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def programs(tmp_path):
    return Programs(tmp_path, lambda line: None)


def greeting(programs):
    return subprocess.check_output([programs.install(HELLO) / "bin" / "hello"], text=True)


@pytest.mark.parametrize("fault", ["refuses", "cuts off"])
def test_a_failed_download_says_what_to_do_and_the_next_try_recovers(channel, programs, fault):
    channel.fault = fault
    with pytest.raises(PerdureError, match=r"(?s)Could not install Hello.*again.*PERDURE_CONDA_CHANNEL") as raised:
        programs.install(HELLO)
    assert "hunter2" not in str(raised.value)
    channel.fault = None
    assert greeting(programs) == "hello\n"


def test_an_installer_killed_in_mid_download_leaves_nothing_in_the_way(channel, programs):
    channel.fault = "stalls"
    with ThreadPoolExecutor(1) as pool:
        installing = pool.submit(programs.install, HELLO)
        assert channel.stalled.wait(60)
        alive = [child for child in psutil.Process().children() if child.status() != psutil.STATUS_ZOMBIE]
        (installer,) = [child for child in alive if HELLO.specs[0] in child.cmdline()]
        installer.kill()
        with pytest.raises(PerdureError, match="Could not install Hello"):
            installing.result()
    channel.fault = None
    assert greeting(programs) == "hello\n"


def test_a_half_installed_prefix_is_rebuilt(channel, programs):
    prefix = programs.install(HELLO)
    (prefix / ".complete").unlink()
    (prefix / "bin" / "hello").unlink()
    assert greeting(programs) == "hello\n"


def test_installs_at_once_download_once_and_later_ones_need_no_network(channel, programs):
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(greeting, [programs] * 3)) == ["hello\n"] * 3
    assert channel.downloads == 1
    channel.fault = "refuses"
    assert greeting(programs) == "hello\n"
