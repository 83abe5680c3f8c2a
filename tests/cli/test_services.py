"""`up`, `down`, `worker`, `doctor` and `demo`."""

import json
import re
import subprocess

import psutil
import pytest

from tests.kit.cli import perdure, perdure_json
from tests.kit.project import until


async def test_up_serves_in_the_background_and_down_drains_it(project, own_stack):
    project.flow("nodes: {mail: {type: tool, tool: kit.send, args: {gate: out}}}")
    try:
        up = perdure_json(project, "up", "--detach")
        worker = psutil.Process(up["worker_pid"])
        assert up["temporal_ui"].startswith("http://127.0.0.1:")
        assert perdure_json(project, "up", "--detach")["worker_pid"] == worker.pid
        run = perdure(project, "start", "main").stdout.strip()
        await until(project.ledger)
    finally:
        down = project.spawn("-m", "perdure", "down", "--json", stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        down.stderr.readline()
        project.open_gate("out")
        stopped = json.loads(down.communicate()[0])
    assert stopped == {"services": ["temporal", "postgres"], "workers": [worker.pid]}
    assert not any(service.running for service in own_stack.status())
    assert (perdure_json(project, "wait", run)["status"], len(project.ledger())) == ("completed", 1)


def test_with_external_servers_a_run_waits_for_a_worker(project, shared_stack, model):
    address, database = shared_stack.ensure_services()
    env = {"TEMPORAL_ADDRESS": address, "PERDURE_DATABASE_URL": database, "PERDURE_TASK_QUEUE": "cli-external"}
    project.flow("nodes: {one: {type: value, value: 1}}")
    alone = perdure(project, "run", "main", "--id", "far", "--timeout", "1s", status=1, **env).stderr
    assert "No worker serves 'cli-external'" in alone

    worker = project.spawn("-m", "perdure", "worker", env=env)
    assert perdure_json(project, "wait", "far", **env)["status"] == "completed"
    checks = perdure_json(project, "doctor", **env)["checks"]
    assert ({check["status"] for check in checks}, model.requests) == ({"ok"}, [])
    worker.terminate()
    assert worker.wait() == 0


def test_doctor_passes_with_no_model_and_prints_no_password(project, shared_stack, tmp_path):
    shared_stack.ensure_services()
    assert "None is configured" in perdure(project, "doctor").stdout
    broken = perdure(
        project, "doctor", status=1, PERDURE_DATABASE_URL=f"postgresql://me:opensesame@/db?host={tmp_path}"
    )
    assert "✗ Postgres" in broken.stdout and "opensesame" not in broken.stdout + broken.stderr


@pytest.mark.timeout(900)
def test_the_demo_pays_once_across_a_kill_on_the_small_real_model(project, tmp_path):
    told = perdure(project, "demo", TMPDIR=str(tmp_path))
    assert "small local one" in told.stderr
    for words in ("→ refund", "the demo approves it itself", "ended by signal 9", "2 before the kill, 0 after it"):
        assert words in told.stdout
    (payment,) = tmp_path.glob("perdure-demo-*/files/payments/*")
    assert json.loads(payment.read_text())["amount"] == 40
    assert not any(psutil.pid_exists(int(pid)) for pid in re.findall(r"as process (\d+)", told.stdout))
