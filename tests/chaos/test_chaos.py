"""The short chaos run. `python -m tests.chaos` is the long one."""

import pytest

from tests.chaos.cluster import FAULTS
from tests.chaos.run import Plan, chaos
from tests.chaos.worker import PLANTS


@pytest.mark.timeout(600)
async def test_every_promise_holds_through_every_kind_of_fault(tmp_path):
    findings, counts = await chaos(tmp_path, Plan(runs=28, workers=2, at_once=12, pause=1.5))
    assert findings == []
    met = [f"{fault} {target}" for target, fault in FAULTS] + [f"model {how}" for how in (429, 500, "stall", "cut")]
    assert [what for what in [*met, "approved", "rejected", "done", "repaired"] if not counts[what]] == []


async def test_planted_faults_are_caught(tmp_path):
    findings, _ = await chaos(tmp_path, Plan(runs=7, workers=1, pause=0, plants=tuple(PLANTS)))
    assert {"repeated", "blind", "unapproved", "secret", "tables"} <= {line.split(":")[0] for line in findings}
