"""The rules on decisions, timers and events, on the core alone with a simulated clock."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from perdure.core.requests import groups_of
from perdure.core.values import inline
from perdure.errors import FlowError
from tests.kit.simulation import CONFIG, Simulation, program_of

HOUR, DAY = 3600, 86400
FLOW = """
nodes:
  payee: {type: value, value: acme}
  review:
    type: approval
    title: Pay?
    data: {amount: 40, bank: {name: first, branch: 7}}
    SETTINGS
  pay: {type: tool, after: review.approved, tool: kit.put, args: {value: ["{{ payee }}", "{{ review.data.amount }}"]}}
  late: {type: value, after: review.expired, value: lapsed}
outputs: {review: "{{ review }}", late: "{{ late }}"}
"""
NOTIFY = 'notify: {tool: kit.send, args: {value: ["{{ request.event }}", "{{ request.approvers }}"]}}'


def approval(*lines, config=CONFIG):
    if not any(line.startswith("timeout") for line in lines):
        lines = (*lines, "timeout: 90d")
    return program_of(FLOW.replace("SETTINGS", "\n    ".join(lines)), config)


def begun(*lines, **options):
    return Simulation(approval(*lines), **options).settle()


def made(run, tool):
    return [request["args"]["value"] for _, request in run.calls if request["tool"].endswith(tool)]


def refusals(run):
    return [event.get("refused") for event in run.logged("decision")]


def test_a_quorum_needs_distinct_people_however_they_spell_their_names():
    run = begun("quorum: 2")
    for name in ("Ada", "ada ", "ＡＤＡ", "a\u200bda", "ada\0", "\u200b"):
        run.decide("review", by=name)
    assert refusals(run) == [None, *["repeated"] * 4, "malformed"]
    assert made(run, "put") == []
    assert [vote["by"] for vote in run.decide("review", by="bo").outputs["review"]["votes"]] == ["Ada", "bo"]


def test_a_group_admits_its_members_but_not_its_own_name():
    run, groups = begun("approvers: [finance, cy]", "quorum: 2"), {"finance": ["Ada", "bo"], "sales": ["di"]}
    for name in ("finance", "di", "ada", "cy"):
        run.decide("review", by=name, groups=groups_of(name, groups))
    assert refusals(run) == ["not_approver", "not_approver", None, None]
    assert (run.status, run.logged("decision")[2]["groups"]) == ("completed", ["finance"])


def test_a_quorum_that_its_approvers_cannot_reach_is_refused_before_any_run():
    config = CONFIG.model_copy(update={"groups": {"finance": ["ada", "bo"]}})
    approval("approvers: [finance, cy]", "quorum: 3", config=config)
    approval("approvers: [Finance]", "quorum: 2", config=config)
    with pytest.raises(FlowError, match="only 2 people"):
        approval("approvers: [finance, Ada]", "quorum: 3", config=config)


@pytest.mark.parametrize(("setting", "refused"), [("bar_starter: true", "barred"), ("bar_starter: false", None)])
def test_the_starter_can_be_barred(setting, refused):
    assert refusals(begun(setting, starters=["Ada"]).decide("review", by="ada")) == [refused]


def test_an_edit_voids_earlier_votes_and_a_vote_on_the_old_data_is_stale():
    run = begun("quorum: 2").decide("review", by="ada").decide("review", by="bo", data={"amount": 900})
    assert [vote["by"] for vote in run.requests[0].votes] == ["bo"]
    run.decide("review", by="cy", revision=0).decide("review", by="ada", revision=1)
    assert refusals(run) == [None, None, "stale", None]
    assert made(run, "put") == [["acme", 900]]


def test_sending_the_data_back_unchanged_is_no_edit():
    run = begun("quorum: 2").decide("review", by="ada").decide("review", by="bo", data={"amount": 40})
    assert run.status == "completed"


def test_an_edit_keeps_the_fields_that_it_does_not_name():
    run = begun().decide("review", data={"amount": 12.5, "bank": {"name": "second"}})
    assert run.outputs["review"]["data"] == {"amount": 12.5, "bank": {"name": "second", "branch": 7}}


@pytest.mark.parametrize("data", [{"amount": "9"}, {"amount": None}, {"amuont": 9}, {"bank": {"branch": []}}, [1], 0])
def test_an_edit_of_the_wrong_type_changes_nothing(data):
    run = begun().decide("review", data=data)
    assert (refusals(run), run.status, run.requests[0].revision) == (["wrong_type"], "waiting", 0)


def test_one_rejection_ends_it_whatever_the_votes():
    run = begun("quorum: 2").decide("review", by="ada").decide("review", "rejected", by="bo")
    assert (run.status, made(run, "put")) == ("completed", [])


def test_reminders_and_escalation_come_on_time_and_silence_never_approves():
    run = begun("approvers: ada", "remind: 1d", "escalate: {after: 36h, to: boss}", "timeout: 3d", NOTIFY)
    run.sleep(35 * HOUR).decide("review", by="boss").sleep(30 * DAY)
    both = ["ada", "boss"]
    assert made(run, "send") == [["opened", ["ada"]], ["due", ["ada"]], ["escalated", both], ["due", both]]
    assert (refusals(run), run.outputs["late"], made(run, "put")) == (["not_approver"], "lapsed", [])


def test_after_an_outage_only_the_gravest_timer_acts():
    run = begun("approvers: ada", "remind: 1h", "escalate: {after: 2d, to: boss}", NOTIFY)
    run.now += 7 * DAY
    run.machine.tick(run.now)
    assert [event for event, _ in made(run.settle(), "send")] == ["opened", "escalated"]


def test_a_decision_at_the_deadline_is_late_even_before_the_timer_fires():
    run = begun("timeout: 1h")
    run.now += HOUR
    assert refusals(run.decide("review")) == ["late"]


def test_a_long_pause_is_followed_by_one_reminder():
    run = begun("remind: 1h", NOTIFY)
    run.machine.pause(True)
    run.sleep(DAY).machine.pause(False)
    assert [event for event, _ in made(run.settle(), "send")] == ["opened", "due"]


def test_a_fork_reuses_an_approval_only_for_the_calls_that_were_shown():
    first = begun().decide("review", data={"amount": 25})
    same = first.retry(attempt=1, id="fork", forked_from="run")
    assert (same.status, made(same, "put")) == ("completed", [["acme", 25]])
    assert same.logged("request_carried")[0]["verdict"]["by"] == "ada"
    other = first.retry(attempt=1, id="fork", forked_from="run", overrides={"payee": inline("someone else")})
    assert (other.status, made(other, "put")) == ("waiting", [])


def test_a_fork_sends_its_own_notices():
    first = begun(NOTIFY)
    fork = first.retry(attempt=1, id="fork", forked_from="run")
    assert first.calls[0][0].id != fork.calls[0][0].id


def test_a_decision_meant_for_the_try_before_does_not_land_on_a_retry():
    run = begun().cancel().retry().decide("review")
    assert (refusals(run), [request.id for request in run.requests]) == (["not_open"], ["review@2"])


PEOPLE = ["ada", "bo", "cy", "boss", "starter", "stranger"]
MOVES = st.one_of(
    st.sampled_from([HOUR, DAY]),
    st.tuples(
        st.sampled_from(PEOPLE),
        st.sampled_from(["approved"] * 9 + ["rejected", "answered"]),
        st.sampled_from([None, None, None, 40, 41, "x"]),
        st.sampled_from([None, None, 0, 1]),
    ),
)
GUARDED = ("approvers: [ada, bo, cy, starter]", "quorum: 2", "bar_starter: true", "remind: 5h", "timeout: 3d")


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(MOVES, min_size=3, max_size=12), st.integers(0, 99))
def test_what_is_paid_is_what_two_entitled_people_approved_in_time(moves, seed):
    run = begun(*GUARDED, "escalate: {after: 2d, to: boss}", starters=["starter"], seed=seed, rollovers=0.2)
    clock, amount, revision, votes, is_open, paid = 0, 40, 0, set(), True, []
    for move in moves:
        if isinstance(move, int):
            run.sleep(move)
            clock += move
            continue
        by, decision, edit, saw = move
        run.decide("review", decision, by, data=edit and {"amount": edit}, revision=saw)
        entitled = by in ("ada", "bo", "cy") or (by == "boss" and clock >= 2 * DAY)
        counts = is_open and entitled and clock < 3 * DAY and saw in (None, revision) and decision != "answered"
        if counts and decision == "approved":
            edits = edit not in (None, amount)
            if counts := edit != "x" and (edits or by not in votes):
                amount, revision, votes = (edit, revision + 1, {by}) if edits else (amount, revision, votes | {by})
        if counts and (decision == "rejected" or len(votes) == 2):
            is_open, paid = False, [["acme", amount]] * (decision == "approved")
        assert (refusals(run)[-1] is None) == counts
    assert (run.sleep(3 * DAY).status, made(run, "put")) == ("completed", paid)


JSON = st.recursive(st.none() | st.booleans() | st.integers() | st.text(max_size=5), st.lists, max_leaves=3)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(JSON | st.fixed_dictionaries({"request": st.just("review") | JSON, "decision": JSON, "by": JSON, "data": JSON}))
def test_a_malformed_decision_is_logged_and_leaves_the_request_open(body):
    run = begun()
    run.machine.decide(body, run.now)
    assert refusals(run.settle())[0] is not None
    assert run.decide("review").status == "completed"


def test_an_ask_takes_only_an_answer_of_its_type():
    flow = "nodes: {size: {type: ask, title: Size?, output: {n: integer}}}\noutputs: {n: '{{ size.n }}'}"
    run = Simulation(program_of(flow)).settle().decide("size")
    run.decide("size", "answered", data={"n": "3"}).decide("size", "answered", data={"n": 3})
    assert (refusals(run), run.outputs) == (["wrong_choice", "wrong_type", None], {"n": 3})


EVENTS = """
nodes:
  nap: {type: wait, for: 1d}
  first: {type: wait, after: nap, event: scan, output: integer, timeout: 1d}
  second: {type: wait, after: first, event: scan, output: integer, timeout: 1d}
outputs: {scans: ["{{ first }}", "{{ second }}"]}
"""


def test_early_events_are_kept_in_order_once_each_and_a_misfit_is_set_aside():
    run = Simulation(program_of(EVENTS), seed=1, rollovers=0.5).settle()
    run.send("scan", 1, id="a").send("scan", 1, id="a").send("other", 9).send("scan", "x").send("scan", 2)
    assert run.sleep(DAY).outputs == {"scans": [1, 2]}
    assert [warning["code"] for warning in run.warnings] == ["wrong_type"]


def test_an_event_after_its_deadline_is_not_taken_until_a_retry():
    run = Simulation(program_of(EVENTS)).sleep(DAY).send("scan", 1)
    run.now += DAY
    assert run.send("scan", 2).sleep(0).error.code == "expired"
    assert run.retry().outputs == {"scans": [1, 2]}


def test_an_event_that_a_paused_run_took_outlives_its_cancellation():
    run = Simulation(program_of(EVENTS)).sleep(DAY)
    run.machine.pause(True)
    assert run.send("scan", 1).cancel().retry().send("scan", 2).outputs == {"scans": [1, 2]}


def test_a_full_mailbox_refuses_and_warns():
    run = Simulation(program_of(EVENTS)).settle()
    for number in range(1001):
        run.send("noise", number)
    assert [event.get("refused") for event in run.logged("event")][-2:] == [None, "mailbox_full"]
    assert run.warnings[0]["code"] == "mailbox_full"
