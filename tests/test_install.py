"""The built package, installed away from the checkout."""

import json
import os
import pwd
import shutil
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from uv import find_uv_bin

from perdure.stack.folders import ROOT_CACHE
from tests.kit.project import REPO

PYTHON = Path(sys.executable).resolve()
pytestmark = pytest.mark.timeout(600)


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def can_switch_user():
    """Root's own Python may lie in a folder that nobody else can enter."""
    return os.geteuid() == 0 and all(folder.stat().st_mode & stat.S_IXOTH for folder in PYTHON.parents)


@pytest.fixture(scope="module")
def installed():
    """A folder that anyone can read. Its wheel is built from the sdist, so that both are proved."""
    with tempfile.TemporaryDirectory() as name:
        folder, uv = Path(name), find_uv_bin()
        folder.chmod(0o755)
        run(uv, "build", "--out-dir", folder / "dist", REPO)
        run(uv, "venv", "--python", PYTHON, folder / "venv")
        (wheel,) = folder.glob("dist/*.whl")
        run(uv, "pip", "install", "-p", folder / "venv", "-c", REPO / "constraints.txt", wheel)
        yield folder


@pytest.mark.parametrize("user", [None, "nobody"], ids=["this user", "an ordinary user"])
def test_init_and_run_work_from_the_wheel(installed, model, user):
    if user and not can_switch_user():
        pytest.skip("only root can become another user, and that takes a Python that every user can run")
    home = Path(tempfile.mkdtemp(dir=installed))
    env, identity = {**os.environ, "PERDURE_HOME": str(home / "stack")}, {}
    # uv compiles nothing as it installs, so let the first command keep what it compiles.
    env.pop("PYTHONDONTWRITEBYTECODE", None)
    if user:
        shutil.chown(home, user)
        identity = {"user": user, "group": pwd.getpwnam(user).pw_gid, "extra_groups": []}
        # Root's programs are readable by all, which spares a second download.
        env |= {"HOME": str(home), "PERDURE_CACHE": str(ROOT_CACHE if any(ROOT_CACHE.glob("temporal-*")) else home)}

    def perdure(*arguments):
        return run(installed / "venv/bin/perdure", *arguments, cwd=home, env=env, **identity)

    model.script({"label": "question", "confidence": 1}, "It holds a litre.")
    perdure("init")
    try:
        done = json.loads(perdure("run", "refund", "--input", "message=How big?", "--input", "order=A", "--json"))
    finally:
        perdure("down")
    assert (done["status"], done["outputs"]) == ("completed", {"reply": "It holds a litre."})
