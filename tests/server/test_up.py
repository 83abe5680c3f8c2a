"""`perdure up` serves the API, and prints a link that signs in. Services keep a log."""

import json
import re
import subprocess

import httpx2

from perdure import SyncClient
from perdure.server.serving import listen
from tests.kit.cli import perdure, perdure_json

LOUD = """
import logging
import os

from perdure import ToolError, tool


@tool(effect="read")
def shout() -> None:
    logging.getLogger(__name__).info("Using %s", os.environ["SHOP_TOKEN"])
    raise ToolError("no")
"""


def test_up_prints_a_link_that_signs_in_and_tokens_come_and_go(project):
    project.flow("nodes: {one: {type: value, value: 1}}")
    process = project.spawn("-m", "perdure", "up", stdout=subprocess.PIPE, text=True)
    line = next(line for line in process.stdout if line.startswith("Studio"))
    url, key = re.fullmatch(r"Studio: (http://127\.0\.0\.1:\d+)/#key=(\S+)\n", line).groups()
    with httpx2.Client(base_url=f"{url}/api", trust_env=False, timeout=60) as browser:
        assert browser.get("/runs").status_code == 401
        assert "admin" in browser.post("/sign-in", json={"key": key}).json()["roles"]
        assert browser.post("/runs?wait=50", json={"flow": "main"}).json()["status"] == "completed"

        made = perdure_json(project, "token", "create", "reader")
        assert made["link"].startswith(f"{url}/#key=")
        bearer = {"Authorization": f"Bearer {made['secret']}"}
        assert browser.get("/me", headers=bearer).json()["roles"] == ["view"]
        perdure(project, "token", "revoke", "reader")
        assert browser.get("/me", headers=bearer).status_code == 401
    process.terminate()
    assert process.wait() == 0


def test_a_workers_log_carries_the_run_and_the_node_and_no_secret(project):
    project.write("activities/loud.py", LOUD)
    project.flow("nodes: {each: {type: map, over: [1], nodes: {shout: {type: tool, tool: activities.loud.shout}}}}")
    settings = {"PERDURE_LOG_FORMAT": "json", "SHOP_TOKEN": "s3cr3t-0123456789"}
    worker = project.spawn("-m", "perdure", "worker", env=settings, stderr=subprocess.PIPE, text=True)
    with SyncClient(project.root) as client:
        client.start("main", id="loud")
    logged = []
    for line in worker.stderr:
        logged += [json.loads(line)] if line.startswith("{") else []
        if "run ended" in line:
            break
    told = {(entry["run"], entry.get("node"), entry["message"]) for entry in logged}
    assert {("loud", "each.shout", "Using [redacted]"), ("loud", "each.shout", "step failed: tool_failed")} < told


def test_serve_answers_to_its_public_name_and_prints_no_secret(project):
    with listen("127.0.0.1", 0) as free:
        port = free.getsockname()[1]
    arguments = ("serve", f"--port={port}", "--url=https://flows.example.com")
    process = project.spawn("-m", "perdure", *arguments, stdout=subprocess.PIPE, text=True)
    token = perdure(project, "token", "create", "ada").stdout.strip()
    assert process.stdout.readline() == "Studio: https://flows.example.com/\n"
    proxied = {"Host": "flows.example.com", "Origin": "https://flows.example.com"}
    answer = httpx2.post(f"http://127.0.0.1:{port}/api/sign-in", json={"key": token}, headers=proxied, trust_env=False)
    assert "Secure" in answer.headers["set-cookie"]
    process.terminate()
    assert process.wait() == 0
