"""`perdure up` serves the API, and prints a link that signs in."""

import re
import subprocess

import httpx2

from tests.kit.cli import perdure, perdure_json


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
