import json
import os
import re
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import closing, suppress
from pathlib import Path

import asyncpg
import psutil
import pytest
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client

from perdure.errors import InvalidError, PerdureError
from perdure.stack import Stack, folders, temporal

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
START = "import json; from perdure.stack import Stack; print(json.dumps(Stack().ensure_services()))"


def service(stack, name):
    return next(found for found in stack.status() if found.name == name)


def listening(pid):
    return {found.laddr for found in psutil.Process(pid).net_connections() if found.status == psutil.CONN_LISTEN}


def kill(stack, name):
    os.kill(service(stack, name).pid, signal.SIGKILL)
    while service(stack, name).running:
        time.sleep(0.01)


async def sql(url, query):
    connection = await asyncpg.connect(url)
    try:
        return await connection.fetchval(query)
    finally:
        await connection.close()


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    """A stack, with an awkward path, that three commands started at once. They have all ended."""
    stack = Stack(tmp_path_factory.mktemp("stack") / "a home, é 100%?")
    environment = {**os.environ, "PERDURE_HOME": str(stack.home), "OPENAI_API_KEY": "secret", "PGPORT": "1"}
    options = {"env": environment, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    commands = [subprocess.Popen([sys.executable, "-c", START], **options) for _ in range(3)]
    yield stack, [command.communicate() for command in commands]
    stack.stop()


def test_commands_that_start_at_once_share_one_stack_which_outlives_them(started):
    stack, outputs = started
    addresses = [service(stack, name).address for name in ("temporal", "postgres")]
    assert [json.loads(printed) for printed, _ in outputs] == [addresses] * 3
    notices = "".join(said for _, said in outputs)
    assert (notices.count("Starting Temporal"), notices.count("Starting PostgreSQL")) == (1, 1)


async def test_temporal_keeps_histories_for_years_in_a_write_ahead_log(started):
    stack, _ = started
    client = await Client.connect(stack.temporal())
    described = await client.workflow_service.describe_namespace(DescribeNamespaceRequest(namespace="default"))
    assert described.config.workflow_execution_retention_ttl.ToTimedelta().days == 3650
    assert (stack.home / "temporal" / "temporal.db-wal").stat().st_size > 0


def test_temporal_knows_every_setting_that_it_is_given(started):
    # The server ignores a misspelt key in silence.
    program = started[0].program("temporal").read_bytes()
    assert [key for key in temporal.SETTINGS if key.encode() not in program] == []
    with closing(sqlite3.connect(":memory:")) as database:
        assert temporal.PRAGMAS.keys() <= {name for (name,) in database.execute("PRAGMA pragma_list")}


def test_temporal_listens_only_on_loopback_serves_its_ui_and_holds_no_secret(started):
    found = service(started[0], "temporal")
    assert {address.ip for address in listening(found.pid)} == {"127.0.0.1"}
    assert "OPENAI_API_KEY" not in psutil.Process(found.pid).environ()
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"{found.ui_url}/api/v1/namespaces") as reply:
        assert "default" in [entry["namespaceInfo"]["name"] for entry in json.load(reply)["namespaces"]]


async def test_postgres_is_private_and_unprivileged_with_utf8_and_pgvector(started):
    stack, _ = started
    url = stack.postgres()
    await sql(url, "create extension vector")
    assert await sql(url, "select '[0,3]'::vector <-> '[4,0]'") == 5
    assert await sql(url, "select upper('é')") == "É"
    assert await sql(url, "show listen_addresses") == ""
    assert (stack.home / "postgres").stat().st_mode & 0o077 == 0
    assert 0 not in psutil.Process(service(stack, "postgres").pid).uids()
    dumped = subprocess.run([stack.program("pg_dump"), url], capture_output=True, text=True, check=True)
    assert "CREATE EXTENSION IF NOT EXISTS vector" in dumped.stdout


@pytest.mark.parametrize("ending", ["stop", "kill"])
async def test_data_and_addresses_survive(started, ending):
    stack, _ = started
    address, url = stack.ensure_services()
    await sql(url, f"create table after_{ending} as select 7 as kept")
    client = await Client.connect(address)
    run = await client.start_workflow("kept", id=ending, task_queue="nobody")
    pids = {found.pid for found in stack.status() if found.running}
    if ending == "stop":
        stack.stop()
    else:
        kill(stack, "temporal")
        kill(stack, "postgres")
        assert (stack.home / "postgres" / "data" / "postmaster.pid").exists()
    assert not any(found.running for found in stack.status())

    assert stack.ensure_services() == (address, url)
    assert pids.isdisjoint(found.pid for found in stack.status())
    assert await sql(url, f"select kept from after_{ending}") == 7
    assert (await run.describe()).workflow_type == "kept"


def test_temporal_moves_when_its_port_was_taken(started):
    stack, _ = started
    host, port = stack.temporal().split(":")
    stack.stop("temporal")
    assert service(stack, "postgres").running
    with socket.create_server((host, int(port))):
        moved = stack.temporal()
    assert moved != f"{host}:{port}"
    assert moved in {f"{ip}:{port}" for ip, port in listening(service(stack, "temporal").pid)}


async def test_a_second_home_in_a_deep_folder_runs_beside_the_first(started, make_stack):
    first, second = started[0], make_stack("deep/" * 30)
    assert set(first.ensure_services()).isdisjoint(second.ensure_services())
    await sql(second.postgres(), "create table only_here ()")
    assert await sql(first.postgres(), "select to_regclass('only_here')") is None
    second.stop()
    assert service(first, "temporal").running and service(first, "postgres").running


async def test_a_copy_of_a_home_has_its_data_but_not_its_processes(make_stack):
    original, copy = make_stack("original"), make_stack("copy")
    await sql(original.postgres(), "create table copied as select 7 as kept")
    shutil.copytree(original.home, copy.home, ignore=shutil.ignore_patterns(".s.PGSQL.5432"))
    copy.stop()
    assert await sql(copy.postgres(), "select kept from copied") == 7
    assert await sql(original.postgres(), "select kept from copied") == 7


def test_a_stranger_with_the_recorded_pid_is_left_alone(make_stack):
    stack = make_stack()
    stack.postgres()
    kill(stack, "postgres")
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as stranger:
        record = stack.home / "postgres" / "process.json"
        before = json.loads(record.read_text())
        record.write_text(json.dumps({**before, "pid": stranger.pid}))
        assert not service(stack, "postgres").running
        stack.stop()
        assert stranger.poll() is None


def test_postgres_restarts_while_its_killed_process_is_a_zombie(make_stack):
    stack = make_stack()
    never_reaps = (
        "import subprocess, sys, threading; from perdure.stack import Stack\n"
        "threading.Thread.start = lambda self: None\n"
        "subprocess.Popen.__del__ = lambda self: None\n"
        "print(Stack(sys.argv[1]).postgres(), flush=True); sys.stdin.read()"
    )
    command = [sys.executable, "-c", never_reaps, stack.home]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as parent:
        url = parent.stdout.readline().strip()
        pid = service(stack, "postgres").pid
        kill(stack, "postgres")
        assert stack.postgres() == url
        assert psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


@pytest.mark.parametrize("then", ["postgres", "stop"])
def test_a_child_that_outlives_a_killed_postgres_is_ended(make_stack, then):
    stack, neighbour = make_stack(), make_stack("neighbour")
    url, _ = stack.postgres(), neighbour.postgres()
    child = psutil.Process(service(stack, "postgres").pid).children()[0]
    child.suspend()  # As deaf as one that waits for a lock which a killed sibling held.
    try:
        kill(stack, "postgres")
        getattr(stack, then)()
        assert not child.is_running() or child.status() == psutil.STATUS_ZOMBIE
    finally:
        with suppress(psutil.NoSuchProcess):
            child.kill()
    assert stack.postgres() == url
    assert service(neighbour, "postgres").running


def test_a_service_that_cannot_start_shows_the_end_of_its_log(make_stack):
    stack = make_stack()
    (stack.home / "temporal").mkdir(parents=True)
    (stack.home / "temporal" / "temporal.db").write_text("not a database " * 100)
    with pytest.raises(PerdureError, match=r"(?s)Temporal did not start.*server\.log.*not a database"):
        stack.temporal()


def test_a_home_that_cannot_be_made_is_named(make_stack):
    stack = make_stack()
    stack.home.touch()
    with pytest.raises(PerdureError, match="PERDURE_HOME"):
        stack.ensure_services()
    stack.home.unlink()


def test_the_example_in_the_docs_runs(make_stack):
    stack = make_stack()
    page = (Path(__file__).parents[2] / "docs" / "stack.md").read_text()
    (example,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    environment = {**os.environ, "PERDURE_HOME": str(stack.home)}
    printed = subprocess.check_output([sys.executable, "-c", example], env=environment, text=True)
    assert "temporal True" in printed and "PostgreSQL 18" in printed
    assert not any(found.running for found in stack.status())


def test_looking_and_stopping_create_nothing(make_stack):
    stack = make_stack()
    stack.stop()
    assert [found.running for found in stack.status()] == [False] * 3
    assert not stack.home.exists()


def test_misspelt_names_get_a_suggestion(make_stack):
    with pytest.raises(InvalidError, match="Did you mean 'postgres'"):
        make_stack().stop("postgress")
    with pytest.raises(InvalidError, match="Did you mean 'pg_dump'"):
        make_stack().program("pgdump")


@as_root
def test_root_does_not_take_over_the_home_of_another_user(make_stack):
    stack = make_stack()
    (stack.home / "postgres").mkdir(parents=True)
    os.chown(stack.home / "postgres", 1, 1)
    with pytest.raises(PerdureError, match="belongs to another user"):
        stack.postgres()


@as_root
async def test_root_gets_postgres_with_a_private_home_and_cache_and_opens_neither(make_stack, tmp_path, monkeypatch):
    tmp_path.chmod(0o700)
    monkeypatch.setenv("PERDURE_CACHE", str(tmp_path / "cache"))
    assert await sql(make_stack().postgres(), "select 1") == 1
    assert tmp_path.stat().st_mode & 0o777 == 0o700


@as_root
async def test_an_ordinary_user_gets_a_stack(started):
    if not folders.open_to_all(cache := folders.default_cache()):
        pytest.skip("other users cannot read the program cache")
    # The interpreter may be out of that user's reach, so it is loaded before root is given up.
    become = "import os, encodings.idna, perdure.stack; os.setgroups([]); os.setgid(1); os.setuid(1); "
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chown(folder, 1, 1)
        stack = Stack(Path(folder))
        environment = {**os.environ, "PERDURE_HOME": folder, "PERDURE_CACHE": str(cache)}
        try:
            subprocess.run([sys.executable, "-c", become + START], env=environment, check=True)
            assert [psutil.Process(found.pid).uids().real for found in stack.status() if found.running] == [1, 1]
            assert await sql(stack.postgres(), "select 1") == 1
        finally:
            stack.stop()
