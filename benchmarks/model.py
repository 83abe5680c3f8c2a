"""The model that every contestant calls: it echoes, or has an agent read pages. `python -m benchmarks.model DELAY`"""

import sys
import threading

from perdure.testing import Say, ScriptedModel


def respond(body: dict, delay: float) -> Say:
    messages = body["messages"]
    if not body.get("tools"):
        return Say(messages[-1]["content"], delay=delay)
    wanted = int(next(message for message in messages if message["role"] == "user")["content"].split()[1])
    # Counted, so that a contestant which drops old turns never finishes.
    read = sum(message["role"] == "tool" for message in messages)
    return Say(f"Read {read}.") if read == wanted else Say(calls=[("page", {"number": read + 1})])


if __name__ == "__main__":
    with ScriptedModel(record=False) as model:
        model.respond = lambda body: respond(body, float(sys.argv[1]))
        print(model.url, flush=True)
        threading.Event().wait()
