"""The Docker files, checked as far as they can be without a Docker engine."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
import yaml

from perdure.stack import folders, temporal
from perdure.stack.programs import Bundle, Programs

ROOT = Path(__file__).parents[2]
COMPOSE = Bundle("compose", "Docker Compose", ("docker-compose >=2.20",), ("docker-compose",))
DOCKERFILE = (ROOT / "Dockerfile").read_text()


def resolve(**variables):
    program = Programs(folders.default_cache(), print).install(COMPOSE) / "bin" / "docker-compose"
    command = [program, "--env-file", os.devnull, "--file", ROOT / "docker-compose.yml", "config", "--format=json"]
    return json.loads(subprocess.check_output(command, env=variables))["services"]


@pytest.fixture(scope="module")
def services():
    return resolve()


def test_every_image_is_pinned_to_a_release(services):
    images = [service["image"] for service in services.values() if "build" not in service]
    images.append(re.search(r"FROM (\S+)", DOCKERFILE)[1])
    assert [image for image in images if not re.search(r":\d+\.\d+\.\d+", image)] == []
    assert services["temporal"]["image"].split(":")[1] == services["temporal-schema"]["image"].split(":")[1]


def test_ports_are_published_only_on_loopback(services):
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {"127.0.0.1"}


def test_every_server_has_a_health_check_and_restarts(services):
    for name in services.keys() - {"temporal-schema", "temporal-namespace"}:
        assert services[name]["healthcheck"]["test"], name
        assert services[name]["restart"] == "unless-stopped", name


def test_databases_are_on_named_volumes_and_mounted_files_exist(services):
    for name in ("database", "temporal-database"):
        (volume,) = services[name]["volumes"]
        assert (volume["type"], volume["source"], volume["target"]) == ("volume", name, "/var/lib/postgresql")
    mounts = [volume for service in services.values() for volume in service.get("volumes", [])]
    assert {Path(volume["source"]).exists() for volume in mounts if volume["type"] == "bind"} == {True}


def test_the_worker_can_scale_waits_for_its_servers_and_stops_gently(services):
    worker = services["worker"]
    assert not {"ports", "container_name"} & worker.keys()
    assert worker["stop_grace_period"] == "1m10s"
    assert worker["depends_on"]["database"]["condition"] == "service_healthy"
    assert worker["depends_on"]["temporal-namespace"]["condition"] == "service_completed_successfully"
    assert int(re.search(r"^USER (\d+)", DOCKERFILE, re.MULTILINE)[1]) > 0


def test_the_server_shares_the_workers_settings_and_answers_at_its_published_port(services):
    server = services["server"]
    assert server["command"][:2] == ["perdure", "serve"]
    assert services["worker"]["environment"].items() < server["environment"].items()
    assert server["environment"]["PERDURE_URL"] == "http://{host_ip}:{published}".format(**server["ports"][0])


def test_settings_reach_every_service_that_needs_them():
    services = resolve(PERDURE_DATABASE_PASSWORD="a@b/c", TEMPORAL_DATABASE_PASSWORD="d", PERDURE_MODEL="large")
    given = {name: service.get("environment") for name, service in services.items()}
    assert given["worker"]["PGPASSWORD"] == given["database"]["POSTGRES_PASSWORD"] == "a@b/c"
    assert given["temporal"]["POSTGRES_PWD"] == given["temporal-database"]["POSTGRES_PASSWORD"] == "d"
    assert given["temporal-schema"]["SQL_PASSWORD"] == "d"
    assert given["worker"]["PERDURE_MODEL"] == "large"
    assert given["worker"].get("OPENAI_BASE_URL") is None


def test_everything_that_the_image_copies_is_let_into_the_build():
    copied = {name for line in re.findall(r"^COPY (\w.*)", DOCKERFILE, re.MULTILINE) for name in line.split()[:-1]}
    assert copied == set(re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE))
    assert [name for name in copied if not (ROOT / name).exists()] == []


def test_dynamic_settings_are_among_those_tried_on_the_embedded_server():
    assert yaml.safe_load((ROOT / "docker" / "temporal.yaml").read_text()).keys() <= temporal.SETTINGS.keys()


def test_the_namespace_job_creates_a_namespace_and_later_updates_it(services, make_stack):
    stack = make_stack()
    environment = services["temporal-namespace"]["environment"] | {
        "PATH": f"{stack.program('temporal').parent}:{os.defpath}",
        "HOME": str(stack.home),
        "TEMPORAL_ADDRESS": stack.temporal(),
        "TEMPORAL_NAMESPACE": "fresh",
    }

    def days_kept(**changes):
        subprocess.run(["sh", ROOT / "docker" / "temporal-namespace.sh"], env=environment | changes, check=True)
        describe = ["temporal", "operator", "namespace", "describe", "--namespace=fresh", "--output=json"]
        described = json.loads(subprocess.check_output(describe, env=environment))
        return int(described["config"]["workflowExecutionRetentionTtl"].removesuffix("s")) / 86400

    assert days_kept() == 3650
    assert days_kept(RETENTION="90d") == 90
