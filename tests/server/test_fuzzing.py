"""Schemathesis finds no server error. FUZZ_EXAMPLES makes it look for longer."""

import asyncio
import os
import subprocess

import pytest

from tests.server.kit import served

EXAMPLES = os.environ.get("FUZZ_EXAMPLES")
# Nothing waits, and no header holds what the fuzzer's own client can't send.
FIXED = {"query.wait": 0, "query.to_end": "false", "header.Perdure-Session": "fuzz"}
FLOW = """
inputs: {message: {type: string, default: hello}}
nodes: {review: {type: approval, title: Go on, data: {n: 1}}}
outputs: {reply: done}
"""


@pytest.mark.timeout(1800 if EXAMPLES else 400)
async def test_no_request_causes_a_server_error(project, model):
    project.settings("[server]\nper_minute = 1000000")
    project.flow(FLOW)
    async with project.working() as client, served(client) as server:
        api, run = await server.caller("admin"), await client.run("main")
        await client.releases.deploy("main")
        # Real names take a request past the 404 of a made-up one.
        real = {"path.run": run.id, "path.name": "main", "path.step": "review", "body.flow": "main"}
        for given in [real, {}] if EXAMPLES else [real]:
            lines = [f'"{name}" = {value!r}' for name, value in (given | FIXED).items()]
            project.write("schemathesis.toml", "\n".join(["[parameters]", *lines]))
            fuzzer = project.spawn(
                *("-m", "schemathesis.cli", "run", f"{server.url}/api/openapi.json", "--checks=not_a_server_error"),
                *(f"--max-examples={EXAMPLES or 2}", f"--header=Authorization: Bearer {api.token}", "--no-color"),
                *(["--phases=coverage,fuzzing"] if EXAMPLES else ["--phases=fuzzing", "--seed=1"]),
                *("--request-timeout=60", "--suppress-health-check=all", "--warnings=off", "--no-shrink"),
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
            report, _ = await asyncio.to_thread(fuzzer.communicate)
            assert fuzzer.returncode == 0, report
