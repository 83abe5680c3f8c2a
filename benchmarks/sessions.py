"""Times turns in a new session and in a long one, by turns, on a model that answers at once.

python -m benchmarks.sessions --messages 10000 --sent 50

Of the long session's messages, `--sent` go through the flow, and the rest are stored as copies of the first.
"""

import argparse
import asyncio
import statistics
import time

from benchmarks.place import Place, fresh_place
from perdure import Client
from perdure.testing import ScriptedModel

FLOW = """
name: talk
inputs: {message: string}
nodes:
  reply: {type: llm, prompt: "{{ inputs.message }}", history: true}
outputs: {reply: "{{ reply }}"}
"""
_PAD = """
WITH long AS (SELECT key, sent AS had FROM perdure.sessions WHERE id = 'long'), copies AS (
    INSERT INTO perdure.messages (session, number, id, sent, outcome, status)
    SELECT key, n, n, sent, outcome, status FROM long, generate_series(had + 1, $1::int) AS n, perdure.messages
    WHERE session = key AND number = 1
) UPDATE perdure.sessions SET sent = $1, handled = $1 WHERE id = 'long' AND sent < $1
"""


async def measure(place: Place, messages: int, sent: int, turns: int) -> None:
    (place.root / "workflows/talk.yaml").write_text(FLOW)
    async with Client(place.root) as client:
        place.spawn_worker()

        async def turn(session: str, number: int) -> float:
            began = time.perf_counter()
            message = await client.chat("talk", f"Is order A-{number} on its way?", session=session)
            assert message.status == "answered", message.error
            return 1000 * (time.perf_counter() - began)

        for number in range(sent):
            await turn("long", number)
        await client.connection.database.fetch(_PAD, messages)
        await turn("long", 0)
        times: dict[str, list[float]] = {"new": [], "long": []}
        for number in range(turns):
            for session, taken in times.items():
                taken.append(await turn(session, number))
        for session, taken in times.items():
            length, p95 = (await client.sessions.get(session)).messages, statistics.quantiles(taken, n=20)[-1]
            print(f"{length:>7,} messages: median {statistics.median(taken):.0f} ms, p95 {p95:.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--messages", type=int, default=10_000)
    parser.add_argument("--sent", type=int, default=50)
    parser.add_argument("--turns", type=int, default=100, help="how many to time in each session")
    options = parser.parse_args()
    with ScriptedModel(record=False) as model, fresh_place(**model.env) as place:
        model.respond = lambda body: "It ships today."
        asyncio.run(measure(place, options.messages, options.sent, options.turns))


if __name__ == "__main__":
    main()
