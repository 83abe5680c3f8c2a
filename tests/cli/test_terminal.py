"""What a person sees and types."""

from perdure.testing import Say
from tests.kit.cli import Terminal

MENU = "[l]ater  >"
PAYMENT = """
    inputs: {title: string}
    nodes:
      review: {type: approval, title: "{{ inputs.title }}", data: {amount: 40}, timeout: 3d}
      pay: {type: tool, after: review.approved, tool: kit.pay, args: {amount: "{{ review.data.amount }}"}}
    outputs: {comment: "{{ review.comment }}"}
"""


def test_the_person_edits_comments_and_approves(project):
    project.flow(PAYMENT)
    terminal = Terminal(project, "run", "main", "--input", "title=[red]Pay?\x1b]0;owned\x07")
    # Typed before the question shows, this must not answer it.
    terminal.type("r\n")
    terminal.answer(MENU, "e")
    terminal.answer("amount [40]:", "lots")
    terminal.answer(MENU, "e", times=2)
    terminal.answer("amount [40]:", "25", times=2)
    terminal.answer(MENU, "c", times=3)
    terminal.answer("Comment:", "less postage")
    terminal.answer(MENU, "a", times=4)
    assert terminal.finish() == 0
    for words in ("[red]Pay?", "pay calls tests.kit.tools.pay", "(in 3d)", "'lots' is not", "comment: less postage"):
        assert words in terminal.text
    assert b"\x1b]0" not in terminal.raw
    assert [entry["value"] for entry in project.ledger("pay")] == [25]


def test_a_refused_decision_asks_again_and_later_leaves_the_run_waiting(project):
    project.flow("nodes: {review: {type: approval, title: Go on, approvers: lead}}")
    terminal = Terminal(project, "run", "main", "--id", "held", "--by", "other")
    terminal.answer(MENU, "a")
    terminal.answer(MENU, "l", times=2)
    assert terminal.finish() == 0
    assert "Refused: other may not decide" in terminal.text and "perdure approve held review" in terminal.text


async def test_a_prompt_ends_when_someone_else_decides(project, client):
    project.flow(PAYMENT)
    terminal = Terminal(project, "run", "main", "--id", "raced", "--input", "title=Pay?")
    terminal.expect(MENU)
    await client.reject("raced", by="lead")
    assert (terminal.finish(), project.ledger()) == (0, [])
    assert "rejected by lead" in terminal.text


def test_streamed_text_shows_live_and_a_retry_does_not_double_it(project, model):
    project.flow("nodes: {tale: {type: llm, prompt: Go, retry: {delay: 1s}}}\noutputs: {tale: '{{ tale }}'}")
    model.script(Say("wrong " * 12, chunk_delay=0.1, cut=True), Say("right " * 11 + "end", chunk_delay=0.1))
    terminal = Terminal(project, "run", "main")
    terminal.expect("│ wrong")
    terminal.expect("│ right")
    assert "wrong" not in terminal.text
    assert terminal.finish() == 0
    assert "↻ tale: attempt 1 failed" in terminal.text and "2 attempts" in terminal.text and "│" not in terminal.text


async def test_ctrl_c_lets_a_write_finish_and_leaves_the_run_alive(project, client):
    project.flow("""
        nodes:
          mail: {type: tool, tool: kit.send, args: {gate: out}}
          nap: {type: wait, after: mail, for: 10ms}
    """)
    terminal = Terminal(project, "run", "main", "--id", "left")
    terminal.until(project.ledger)
    terminal.expect("mail")
    terminal.type("\x03")
    terminal.expect("\nLetting writes finish")
    project.open_gate("out")
    assert terminal.finish() == 130
    assert "perdure wait left" in terminal.text
    async with project.working():
        assert ((await client.wait("left")).status, len(project.ledger())) == ("completed", 1)
