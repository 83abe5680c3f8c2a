"""What a node makes of history, and of a message that comes while it asks. On the core alone."""

import pytest

from perdure.core.values import inline
from perdure.errors import FlowError
from perdure.flows.chatting import speaking_steps
from tests.kit.simulation import Simulation, program_of

TURNS = [{"user": f"u{n}", "assistant": f"a{n}"} for n in range(10)]


def asked(node, answer="ok"):
    def reply(call, request):
        if call.kind == "signatures":
            return []
        return {"message": {"role": "assistant", "content": answer}, "value": answer} if "tools" in request else answer

    history = inline({"summary": "Order A-17.", "turns": TURNS})
    run = Simulation(program_of(f"nodes: {{a: {node}}}"), answer=reply, history=history, rollovers=0.5, seed=1).settle()
    assert run.status == "completed", run.error
    return next(request["messages"] for call, request in run.calls if call.kind == "model")


def test_a_node_sees_no_history_unless_it_asks():
    assert asked("{type: llm, prompt: now}") == [{"role": "user", "content": "now"}]


@pytest.mark.parametrize("kind", ["llm", "agent"])
def test_history_is_eight_turns_and_a_summary_that_is_no_system_prompt(kind):
    system, first, *rest = asked(f"{{type: {kind}, system: Be brief., prompt: now, history: true}}")
    assert "A-17" not in system["content"]
    assert first == {"role": "user", "content": "Summary of this conversation so far:\nOrder A-17.\n\nu2"}
    assert [message["content"] for message in rest] == [
        "a2",
        *(f"{who}{n}" for n in range(3, 10) for who in "ua"),
        "now",
    ]


def test_the_window_and_the_summary_can_be_set():
    messages = asked("{type: llm, prompt: now, history: {turns: 1, summary: false}}")
    assert [message["content"] for message in messages] == ["u9", "a9", "now"]


def test_a_classifier_reads_the_history_and_does_not_take_it_for_its_own_answers():
    node = "{type: classify, text: now, labels: {x: X}, history: 2, ends: [x, otherwise]}"
    _, message = asked(node, {"label": "x", "confidence": 1})
    assert message["content"].endswith("User: u8\nAssistant: a8\nUser: u9\nAssistant: a9\n\nThe user's message:\nnow")


def asking(output, *replies, more=""):
    replies = list(replies)
    text = f"nodes: {{q: {{type: ask, title: Which, output: {output}}}{more}}}\noutputs: {{got: '{{{{ q }}}}'}}"
    return Simulation(program_of(text), answer=lambda call, request: replies.pop(0), rollovers=0.5, seed=2).settle()


@pytest.mark.parametrize(
    ("output", "said", "got"),
    [
        ("integer", " 12 ", 12),
        ("boolean", "是的。", True),
        ("{enum: [Red, Blue]}", "blue", "Blue"),
        ("[number]", "[1]", [1]),
    ],
)
def test_a_plain_answer_needs_no_model(output, said, got):
    assert asking(output).decide("q", "said", data=said).outputs == {"got": got}


def test_text_is_taken_as_it_was_written():
    run = asking("string", {"message_is": "answer"}).decide("q", "said", data="{{ 42 }}")
    assert run.outputs == {"got": "{{ 42 }}"}


def test_half_an_answer_is_asked_for_again_and_put_together():
    on_topic, whole = {"message_is": "answer"}, {"seats": 2, "city": "Oslo"}
    run = asking("{seats: integer, city: string}", on_topic, {"value": None}, on_topic, {"value": whole})
    (again,) = run.decide("q", "said", data="two seats").requests
    assert run.decide(again.id, "said", data="to Oslo").outputs == {"got": whole}
    assert run.calls[-1][1]["messages"][-1]["content"].endswith("two seats\nto Oslo")


@pytest.mark.parametrize(
    ("messages", "got"),
    [(["我们有1,200人"], 1200), (["Does the S3 API take 5 TB files?"], None), (["A few", "From 5 to 9"], None)],
)
def test_a_model_that_finds_no_value_in_anything_does_not_trap_the_user(messages, got):
    run = asking("integer", *[{"message_is": "answer"}, {"value": None}] * 2)
    for text in messages:
        run.decide(run.requests[0].id, "said", data=text)
    assert (run.outputs, len(run.logged("dropped"))) == ({"got": got}, got is None)


def test_a_change_of_subject_skips_the_question_or_leaves_by_its_exit():
    other = {"message_is": "new request"}
    run = asking("integer", other).decide("q", "said", data="What time is it?")
    assert (run.status, run.outputs, len(run.logged("dropped"))) == ("completed", {"got": None}, 1)
    run = asking("integer", other, more=", bye: {type: say, after: q.dropped, text: Later}").decide(
        "q", "said", data="Hm"
    )
    assert run.logged("step_finished")[-1]["result"] == {"is": "Later"}


@pytest.mark.parametrize("node", ["{type: approval, title: Pay}", "{type: ask, title: Reply, approvers: ada}"])
def test_a_message_never_decides_what_is_for_staff(node):
    run = Simulation(program_of(f"nodes: {{q: {node}}}")).settle().decide("q", "said", by="ada", data="yes")
    assert (run.status, run.logged("decision")[0]["refused"]) == ("waiting", "wrong_choice")


@pytest.mark.parametrize(("said", "exits"), [("Yes!", ["x"]), ("no", ["otherwise"]), ("Open today?", None)])
def test_a_message_confirms_a_doubtful_label(said, exits):
    replies = [{"label": "x", "confidence": 0.5}, {"message_is": "new request"}]
    text = "nodes: {c: {type: classify, text: t, labels: {x: X}, confirm_below: 0.9, ends: [x, otherwise]}}"
    run = Simulation(program_of(text), answer=lambda call, request: replies.pop(0)).settle()
    run.decide(run.requests[0].id, "said", data=said)
    assert (run.status, next((end["exits"] for end in run.logged("step_finished")), None)) == ("completed", exits)


@pytest.mark.parametrize(
    ("node", "words"),
    [
        ("{type: memory}", "exactly one"),
        ("{type: memory, get: a, delete: a}", "exactly one"),
        ("{type: memory, get: a, cache: 1h}", "can't be cached"),
        ("{type: memory, set: {a: 1}, fallback: {a: 1}}", "no fallback"),
        ("{type: llm, prompt: a, history: 0}", "history"),
        ("{type: say, text: '{{ nothing }}'}", "nothing"),
    ],
)
def test_mistakes_are_named(node, words):
    with pytest.raises(FlowError, match=words):
        program_of(f"nodes: {{a: {node}}}")


@pytest.mark.parametrize(
    ("nodes", "streamed"),
    [
        ("reply: {type: value, value: '{{ draft }}'}", {"draft"}),
        ("reply: {type: llm, prompt: '{{ draft }}'}", {"reply"}),
        ("reply: {type: value, value: '{{ draft | truncate(9) }}'}", set()),
        ("ok: {type: approval, title: '{{ draft }}'}, reply: {type: value, after: ok, value: '{{ draft }}'}", set()),
        ("no: {type: value, if: \"'x' in draft\", value: no}, reply: {type: join, of: [no, draft]}", set()),
    ],
)
def test_only_text_that_is_the_reply_as_it_stands_is_streamed(nodes, streamed):
    program = program_of(f"nodes: {{draft: {{type: llm, prompt: hi}}, {nodes}}}\noutputs: {{reply: '{{{{ reply }}}}'}}")
    assert speaking_steps(program.flow) == streamed
