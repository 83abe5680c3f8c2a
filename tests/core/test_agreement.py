"""Random nested flows, orders, failures and rollovers: the core always agrees with a sequential reference.

For a longer search, set AGREEMENT_SEEDS.
"""

import os
from collections import Counter

import pytest

from perdure.config import Config, ToolsConfig
from perdure.core import scheduler, scopes
from perdure.errors import FlowError, PerdureError
from perdure.flows import load_flow
from perdure.nodes import map as map_node
from tests.kit.random_flows import Maker, write_flows
from tests.kit.reference import Failed, Reference, Unsure, World
from tests.kit.simulation import START, Simulation

SEEDS = int(os.environ.get("AGREEMENT_SEEDS", "500"))
# The generator wires at random, so it makes these mistakes. Any other complaint would refuse a sound flow.
MISTAKES = {"never_runs", "needs_approval", "bad_fallback"}


def asked(call, request):
    if call.kind == "model":
        return request["messages"][-1]["content"]
    (value,) = (request.get("args") or request["query"]).values()
    return value


def answering(world):
    def answer(call, request):
        text = asked(call, request)
        assert call.approved or not request.get("tool", "").endswith(".pay"), f"{call.id} has no approval"
        if (said := world.answer(call.id, text)) is None:
            raise PerdureError("refused", "No.")
        if schema := request.get("schema"):
            scores = [{"label": label, "confidence": score} for label, score in world.scores(call.id, text).items()]
            return (
                {"labels": scores} if "labels" in schema["properties"] else max(scores, key=lambda s: s["confidence"])
            )
        return {"status": 200, "body": said} if call.kind == "http" else said

    return answer


def play(run, world):
    """Answer, in a random order and between other moves, until the run is over."""
    while not run.machine.state.over:
        moved = run.move()
        if moved and run.random.random() < 0.8:
            continue
        tasks = [task for task in run.machine.state.tasks.values() if task.outcome is None]
        wanted = [t for t in tasks if (t.request or t.event) and world.verdict(t.event or t.step) != "expired"]
        # An event goes to whoever has waited longest for its name.
        wanted = [t for t in wanted if t.request or t is next(other for other in tasks if other.event == t.event)]
        if wanted:
            tell(run, world, run.random.choice(wanted))
        elif not moved:
            assert run.machine.next_due is not None, "the run hangs"
            run.now = run.machine.next_due
            run.machine.tick(run.now)


def tell(run, world, task):
    if task.event:
        run.machine.receive({"name": task.event, "data": f"{task.step} on {task.event.partition(' ')[2]}"}, run.now)
        return
    said = {"decision": world.verdict(task.step)}
    if task.request.kind == "ask":
        said = {"decision": "answered", "data": f"{task.step} on {task.request.title}"}
    run.machine.decide({"request": task.request.id, "by": "ada", **said}, START)


def compare(seed, folder, seen):
    (nodes, outputs), world = Maker(seed).flow(), World(seed)
    x = "x" * (3000 if seed % 4 == 0 else 3)
    try:
        program = load_flow(
            write_flows(folder, nodes, outputs), Config(root=folder, tools=ToolsConfig(packages=["tests"]))
        )
    except FlowError as error:
        assert {problem.code for problem in error.problems} <= MISTAKES, error.message
        seen["refused"] += 1
        return
    reference, causes, expected = Reference(world), set(), None
    try:
        expected = reference.run(nodes, outputs, x)
    except Failed as failed:
        causes = failed.causes
    except Unsure:
        return
    for order, rollovers in enumerate((0, 0.15)):
        run = Simulation(program, {"x": x}, answering(world), seed=seed + order, rollovers=rollovers)
        play(run, world)
        assert run.outputs == expected, run.error
        assert (run.error.node, run.error.code) in causes if causes else run.status == "completed"

        calls = {call.id: asked(call, request) for call, request in run.calls}
        assert len(calls) == len(run.calls), "a call was made twice"
        assert calls.items() <= reference.calls.items()
        assert reference.needed <= calls.keys()

        ends = [event for event in run.events if event["kind"] in ("step_finished", "step_skipped", "step_failed")]
        assert len({event["step"] for event in ends}) == len(ends), "a step ended twice"
        for event in ends:
            exits = {"step_finished": event.get("exits", [""]), "step_skipped": [], "step_failed": ["error"]}
            fatal = event["kind"] == "step_failed" and not event.get("handled")
            assert reference.steps.get(event["step"]) == (None if fatal else set(exits[event["kind"]])), event
            seen.update([event.get("type", "skip"), *exits[event["kind"]], *["fallback"] * ("substituted" in event)])

        state = run.machine.state
        assert not (state.steps or state.scopes or state.tasks), "something was left behind"
        seen.update([run.status, *["paid" for _, request in run.calls if request.get("tool", "").endswith(".pay")]])
        seen.update(rollovers=len(run.state_sizes), stored=len(run.blobs))


def search(folder, seeds):
    seen = Counter()
    for seed in seeds:
        try:
            compare(seed, folder, seen)
        except AssertionError as error:
            error.add_note(f"With seed {seed}; its flows are in {folder}.")
            raise
    return seen


@pytest.mark.timeout(150 + SEEDS)
def test_the_core_agrees_with_the_reference(tmp_path, monkeypatch):
    # Short maps then store their results in several links, as long ones do.
    monkeypatch.setattr(map_node, "TAIL_BYTES", 100)
    seen = search(tmp_path, range(SEEDS))
    print(dict(seen))
    kinds = "value tool llm code http branch classify join approval ask wait map loop flow"
    paths = "skip fallback error otherwise approved rejected expired exhausted paid completed failed rollovers stored"
    assert [word for word in f"{kinds} {paths}".split() if seen[word] < 5] == []


FAULTS = {
    "any exit will do": (scheduler, "is_met", lambda scope, need: bool(scope.ended[need.node].exits)),
    "a soft read sees a rejection": (scopes, "is_met", lambda scope, need: bool(scope.ended[need.node].exits)),
    "an item is confused with the first": (map_node, "item_of", lambda items, index: {"is": "first"}),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_the_search_catches_a_planted_fault(tmp_path, monkeypatch, fault):
    monkeypatch.setattr(*FAULTS[fault])
    with pytest.raises(AssertionError):
        search(tmp_path, range(500))
