import json
import os
import re
import subprocess
import sys
from pathlib import Path

from tests.kit.project import REPO


def test_the_first_run_in_the_manual_pays_the_edited_amount(project, model):
    (script,) = re.findall(r"```sh\n(.*?)```", (REPO / "docs/cli.md").read_text(), re.DOTALL)
    model.script({"label": "refund", "confidence": 1}, {"amount": 40, "reason": "broken"})
    env = project.environment(PATH=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    done = subprocess.run(["sh", "-ec", script], cwd=project.root, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    (payment,) = project.root.glob("shop/files/payments/*")
    assert json.loads(payment.read_text())["amount"] == 25
    assert done.stdout.count(payment.stem) == 2
