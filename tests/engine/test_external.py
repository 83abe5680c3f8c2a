"""A Temporal behind TLS and an API key, and a Postgres behind a password, named by settings alone."""

import asyncio
import os
import socket
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import pytest
import trustme

from perdure import InvalidError, PerdureError

KEY, PASSWORD = "temporal-key-0123456789", "postgres-password-0123"


class Gateway(grpc.GenericRpcHandler):
    """Checks the key, as Temporal Cloud does, and passes each call on to a real server."""

    def __init__(self, address):
        self.channel = grpc.insecure_channel(address)

    def service(self, details):
        def forward(request, context):
            metadata = [pair for pair in context.invocation_metadata() if not pair[0].startswith(("grpc-", "user-"))]
            if dict(metadata).get("authorization") != f"Bearer {KEY}":
                context.abort(grpc.StatusCode.UNAUTHENTICATED, "wrong key")
            metadata = [pair for pair in metadata if pair[0] != "authorization"]
            call = self.channel.unary_unary(details.method).future(request, min(context.time_remaining(), 90), metadata)
            context.add_callback(call.cancel)
            try:
                return call.result()
            except grpc.RpcError as error:
                context.set_trailing_metadata(error.trailing_metadata())
                context.abort(error.code(), error.details())
            except grpc.FutureCancelledError:
                context.abort(grpc.StatusCode.CANCELLED, "")

        return grpc.unary_unary_rpc_method_handler(forward)


@pytest.fixture
def cluster(shared_stack, project, tmp_path, monkeypatch):
    authority = trustme.CA()
    certificate = authority.issue_cert("127.0.0.1")
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    server = grpc.server(ThreadPoolExecutor(64), [Gateway(shared_stack.temporal())])
    pair = (certificate.private_key_pem.bytes(), certificate.cert_chain_pems[0].bytes())
    port = server.add_secure_port("127.0.0.1:0", grpc.ssl_server_credentials([pair]))
    server.start()
    monkeypatch.setenv("TEMPORAL_ADDRESS", f"127.0.0.1:{port}")
    monkeypatch.setenv("TEMPORAL_API_KEY", KEY)
    monkeypatch.setenv("TEMPORAL_TLS_SERVER_CA_CERT_PATH", str(tmp_path / "ca.pem"))
    monkeypatch.setenv("PERDURE_HOME", str(tmp_path / "unused-home"))
    project.settings(f'name = "{tmp_path.name}"')
    yield
    server.stop(0).wait()


@pytest.fixture(scope="module")
def database_port(shared_stack):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)
        Path(folder, "password").write_text(PASSWORD)
        Path(folder, "password").chmod(0o644)
        as_user = {"user": "nobody"} if os.geteuid() == 0 else {}

        def run(program, *arguments):
            command = [shared_stack.program(program), "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL, **as_user)

        run("initdb", "--username=perdure", "--auth=scram-sha-256", "--pwfile=password", "--no-sync")
        run("pg_ctl", "start", "-l", "log", "-o", f"-p {port} -h 127.0.0.1 -k ''")
        yield port
        run("pg_ctl", "stop", "-m", "immediate")


async def test_a_flow_runs_on_them_and_nothing_embedded_starts(cluster, database_port, project, model, monkeypatch):
    """The settings are those of docker-compose.yml."""
    monkeypatch.setenv("PERDURE_DATABASE_URL", f"postgresql://perdure@127.0.0.1:{database_port}/postgres")
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    flow = project.flow("""
        nodes:
          ask: {type: llm, prompt: hello}
          review: {type: approval, title: "{{ ask }}"}
          pay: {type: tool, after: review, tool: kit.pay, args: {amount: 3}}
        outputs: {paid: "{{ pay.paid }}"}
    """)
    worker = project.spawn_worker()
    async with project.client() as client:
        run = await client.run(flow)
        assert (await client.approve(run)).status == "counted"
        assert (await client.wait(run)).outputs == {"paid": 3}
    worker.terminate()
    assert await asyncio.to_thread(worker.wait) == 0
    assert not Path(os.environ["PERDURE_HOME"]).exists()


@pytest.mark.parametrize(
    ("wrong", "said"),
    [
        ({"TEMPORAL_API_KEY": "another-key-0123456789"}, "Temporal at 127.0.0.1"),
        ({"PERDURE_DATABASE_URL": "postgresql://perdure:not-the-password@127.0.0.1:{port}/postgres"}, "password"),
        ({"PERDURE_DATABASE_URL": "mysql://perdure:not-the-password@127.0.0.1:{port}/postgres"}, "not a postgresql"),
    ],
)
async def test_wrong_settings_are_named_without_their_secret(cluster, database_port, project, monkeypatch, wrong, said):
    monkeypatch.setenv("PERDURE_DATABASE_URL", f"postgresql://perdure:{PASSWORD}@127.0.0.1:{database_port}/postgres")
    for name, value in wrong.items():
        monkeypatch.setenv(name, value.format(port=database_port))
    with pytest.raises(PerdureError, match=said) as raised:
        await project.client().__aenter__()
    assert "another-key" not in str(raised.value)
    assert "not-the-password" not in str(raised.value)


async def test_a_cluster_is_never_paired_with_one_machines_database(cluster, project):
    with pytest.raises(InvalidError, match="PERDURE_DATABASE_URL"):
        await project.client().__aenter__()
