"""A model that keeps the ledger, and often fails."""

import json
import random
from collections import Counter

from perdure.testing import Fail, Say
from tests.chaos import ledger

TURNS = 4
PAYING_TURN = 2


class Unreliable:
    """The seed settles what the nth request under each label meets. A worker's name is in its URL."""

    def __init__(self, server, seed):
        self._server, self._seed = server, seed
        self._asked = Counter()

    def __call__(self, body):
        self._server.requests.clear()
        messages = body["messages"]
        label = next(message for message in messages if message["role"] == "user")["content"].split()[0]
        turn = sum(message["role"] == "assistant" for message in messages)
        label += str(turn) * bool(body.get("tools"))
        self._asked[label] += 1
        luck = random.Random(f"{self._seed} {label} {self._asked[label]}")
        trouble = luck.choices([None, "429", "500", "stall", "cut"], [84, 5, 5, 2, 4])[0]
        answer = ledger.call("model", label, json.dumps(messages), body.path.split("/")[1], trouble=trouble)
        if trouble == "429":
            return Fail(429, headers={"Retry-After": "0.2"})
        if trouble == "500":
            return Fail(500, f"No luck with {body.headers['Authorization']}")
        delay = 600 if trouble == "stall" else luck.choice([0, 0, 0, 0.1, 0.4, 1.6])
        calls = _calls(label, turn) if body.get("tools") else []
        if body.get("tools") and not calls:
            answer += "".join(ledger.token(*found) for found in ledger.TOKEN.findall(json.dumps(messages)))
        return Say(f"I say {answer}", calls, delay=delay, cut=trouble == "cut")


def _calls(label, turn):
    if turn == PAYING_TURN:
        return [("pay", {"label": f"{label}.pay"})]
    return [("read", {"label": f"{label}.{n}", "size": 3000 * n}) for n in range(2 * (turn < TURNS))]
