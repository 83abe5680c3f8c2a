import asyncio
import subprocess

import pytest


@pytest.fixture
def command(project):
    """Runs `perdure` in the project, and gives its stdout; or its stderr, where a failure is expected."""

    async def run(*arguments, status=0):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
        process = project.spawn("-c", "from perdure.cli import main; main()", *arguments, **pipes)
        out, err = await asyncio.to_thread(process.communicate)
        assert process.returncode == status, err
        return err if status else out

    return run
