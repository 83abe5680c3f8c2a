"""The examples in the manual's pages on approvals and long runs."""

import json
import re
import tomllib

from perdure.config import Config
from perdure.core.effects import Outcome
from perdure.core.values import inline
from perdure.flows import parse_flow
from perdure.starter.timetable import parse_schedule
from tests.kit.project import REPO
from tests.kit.simulation import CONFIG, Simulation

TEXT = "".join((REPO / "docs" / page).read_text() for page in ("approvals.md", "long-runs.md"))
DAY = 86400


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", TEXT, re.DOTALL)


def example(name, inputs=None):
    def answer(call, request):
        return Outcome(value=inline({"path": request.get("args", {}).get("path")}), wrote=call.id)

    (text,) = [block for block in blocks("yaml") if block.startswith(f"name: {name}\n")]
    return Simulation(parse_flow(text, "example.yaml", CONFIG), inputs, answer).settle()


def test_the_payment_takes_the_signal_that_is_shown_as_one_of_its_two_votes():
    run = example("payment", {"payee": "acme", "amount": 40})
    run.machine.decide(json.loads(re.search(r"--input '(.*)'", TEXT)[1]), run.now)
    assert run.decide("review", by="controller").calls[-1][1]["args"]["text"] == "acme 40\n"


def test_the_shipment_keeps_an_early_delivery_and_notices_a_lost_one():
    assert example("shipment").send("delivered", {"signed_by": "x"}).sleep(2 * DAY).status == "completed"
    assert example("shipment").sleep(16 * DAY).logged("step_finished")[-1]["step"] == "lost"


def test_the_report_is_withdrawn_after_its_failure_is_told():
    _, told, undone = (request for _, request in example("report").sleep(DAY).calls)
    assert (told["json"]["error"]["code"], undone["args"]) == ("expired", {"path": "status.txt", "text": "Withdrawn"})


def test_the_settings_are_valid():
    groups, schedules = map(tomllib.loads, blocks("toml"))
    assert Config(**groups).groups == {"finance": ["buyer", "controller"]}
    assert parse_schedule(schedules["morning"], "morning").inputs == {"limit": 10}
