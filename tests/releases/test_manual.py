import json
import os
import re
import subprocess
import sys
from pathlib import Path

from tests.kit.cli import perdure
from tests.kit.project import REPO

PAGE = (REPO / "docs/releases.md").read_text()


def test_the_walk_from_a_wrong_answer_ends_in_a_deploy(project, model):
    project.copy_examples()
    (script,) = re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)
    model.script({"label": "refund", "confidence": 1}, *({"amount": sum_, "reason": "broken"} for sum_ in (400, 40)))
    env = project.environment(PATH=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    done = subprocess.run(["sh", "-ec", script], cwd=project.root, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    (payment,) = project.root.glob("files/payments/*")
    assert json.loads(payment.read_text())["amount"] == 40
    told = (
        r"amount: 400.*4 of 4 passed.*UNJUDGED claim: Its prompt changed.*Not judged in full: 1 run.*Too few.*Promoted"
    )
    assert re.search(told, done.stdout, re.DOTALL), done.stdout

    flow = project.root / "workflows/refund.yaml"
    flow.write_text(flow.read_text().replace("review.data.amount", "review.data.amount * 2"))
    assert re.search(
        r"REFUSED .*forty.yaml.*Nothing was deployed", perdure(project, "deploy", "refund", status=1).stdout, re.S
    )
    assert "the file differs" in perdure(project, "start", "refund", "-i", "order=1", "-i", "message=Hi").stderr
    (example,) = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    program = project.write("release.py", f"{example}\nimport asyncio\nasyncio.run(release())")
    assert subprocess.check_output([sys.executable, program], cwd=project.root, text=True).endswith("None\n")
