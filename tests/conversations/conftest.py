import json

import pytest

CHAT = """
inputs: {message: string}
nodes:
  kind:
    type: branch
    cases:
      book: inputs.message == 'book'
      staff: inputs.message == 'staff'
      nap: inputs.message == 'nap'
      fail: inputs.message == 'fail'
  answer: {type: llm, after: kind.otherwise, prompt: "{{ inputs.message }}", history: true}
  held: {type: tool, after: kind.book, tool: kit.look, args: {value: held}}
  checking: {type: say, after: held, text: One moment.}
  seats: {type: ask, after: checking, title: "How many seats?", output: integer}
  booked: {type: value, value: "Booked {{ seats }}."}
  colleague: {type: ask, after: kind.staff, title: Please reply, approvers: support}
  nap: {type: wait, after: kind.nap, for: 1d}
  failing: {type: tool, after: kind.fail, tool: kit.broken, args: {value: it, until: mended}}
  reply: {type: join, of: [answer, booked, colleague, failing]}
outputs: {reply: "{{ reply }}"}
"""


def is_summary(body):
    return "You keep notes" in body["messages"][0]["content"]


def talker(body):
    """Echoes a message; finds no question answered; and summarises without a single name."""
    if is_summary(body):
        return "They chatted."
    if "message_is" in json.dumps(body):
        return {"message_is": "new request"}
    return f"re: {body['messages'][-1]['content']}"


@pytest.fixture
def chatty(project, model):
    """The flow `main`, and a model to go with it."""
    project.flow(CHAT)
    model.respond = talker
