"""When a canary counts as worse, and who is sent to it."""

import random

import pytest

from perdure.deploys.canary import Sample, working_seconds, worse
from perdure.releases.views import Watch
from perdure.starter.choosing import in_canary


def runs(count, *, failed=0, rejected=0, cost=0.01, tokens=100, seconds=2):
    wobble = [0.9, 1, 1.1]
    return [
        Sample(
            "failed" if n < failed else "completed",
            n < rejected,
            cost and cost * wobble[n % 3],
            round(tokens * wobble[n % 3]),
            seconds * wobble[n % 3],
        )
        for n in range(count)
    ]


@pytest.mark.parametrize(
    ("canary", "said"),
    [
        ({}, None),
        ({"failed": 3}, None),
        ({"failed": 12}, "12 of its 30 runs failed, against 4 of 200."),
        ({"rejected": 15}, "People rejected 15 of its 30 runs, against 20 of 200."),
        ({"cost": 0.012}, None),
        ({"cost": 0.02}, "A run costs $0.0200, against $0.0100."),
        ({"cost": 0.005, "tokens": 300}, None),
        ({"cost": None, "tokens": 300}, "A run uses 300 tokens, against 100."),
        ({"seconds": 3.5}, None),
        ({"seconds": 8}, "A run works for 8.0 s, against 2.0 s."),
    ],
)
def test_a_canary_is_worse_only_by_more_than_chance_and_allowance(canary, said):
    assert list(worse(runs(30, **canary), runs(200, failed=4, rejected=20), Watch())) == [said] * bool(said)


def test_a_canary_as_good_as_the_current_version_is_seldom_rolled_back():
    chance, alarms = random.Random(1), 0
    for _ in range(100):
        both = [
            Sample("failed" if chance.random() < 0.1 else "completed", chance.random() < 0.2, chance.expovariate(1))
            for _ in range(400)
        ]
        alarms += any(any(worse(both[:seen], both[-seen:], Watch())) for seen in range(20, 200, 20))
    assert alarms <= 3


def test_waiting_is_not_working():
    told = [
        (0, "run_started", {}),
        (2, "request_opened", {"request": "review"}),
        (3, "listening", {"step": "news"}),
        (100, "request_closed", {"request": "review"}),
        (200, "step_finished", {"step": "news"}),
        (203, "run_ended", {}),
        (900, "run_started", {}),
        (901, "run_ended", {}),
    ]
    assert working_seconds([{"at": at, "kind": kind, **more} for at, kind, more in told]) == 6


def test_a_share_is_stable_and_only_gains_sessions_as_it_widens():
    def inside(version, percent):
        return {n for n in range(2000) if in_canary(version, f"session-{n}", percent)}

    assert 150 < len(inside("a", 10)) < 250
    assert inside("a", 10) < inside("a", 50) < inside("a", 100) == set(range(2000))
    assert len(inside("a", 10) & inside("b", 10)) < 50
