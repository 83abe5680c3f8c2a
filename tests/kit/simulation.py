"""Drives the core with no servers: blobs in memory, a function for calls, and a clock that moves only when told.

    run = Simulation(program_of("nodes: {a: {type: llm, prompt: hi}}"), answer=lambda call, request: "hello").settle()
    run.status, run.outputs, run.error, run.requests, run.calls, run.logged("step_skipped")
    run.decide("review", "approved", by="ada");  run.send("paid", {"n": 1});  run.sleep(3600);  run.cancel()

With a `seed`, calls finish in a random order, and `rollovers` is the chance, at each move, of continuing as new.
"""

import random
import textwrap
from pathlib import Path

from perdure.config import Config, ToolsConfig
from perdure.core.effects import Failure, Outcome
from perdure.core.machine import Machine, first_state
from perdure.core.plain import decode, encode, to_plain
from perdure.core.resolve import Resolver, new_cache
from perdure.core.run import failure_of
from perdure.core.state import Carried, Origin, State
from perdure.core.usage import Usage
from perdure.core.values import inline
from perdure.errors import PerdureError
from perdure.flows import parse_flow

START = 1_900_000_000.0
HOLD = object()
"""An answer that leaves the call in flight, until `release`."""

CONFIG = Config(root=Path(__file__).parent, tools=ToolsConfig(packages=["tests"]))


def program_of(text, config=CONFIG):
    """A checked program from a flow with no `name`. `kit.` is short for the module of test tools."""
    text = textwrap.dedent(text).replace("kit.", "tests.kit.tools.")
    return parse_flow(f"name: main\n{text}", "main.yaml", config)


def echo(call, request):
    """A tool gives its `value` argument back, except `broken`, which fails. A model repeats the last message."""
    if call.kind == "model":
        return request["messages"][-1]["content"]
    if request["tool"].endswith(".broken"):
        raise PerdureError("tool_failed", f"broken on {request['args'].get('value')}")
    return request["args"].get("value")


class Blobs(dict):
    async def get(self, key):
        return self[key]

    async def put(self, key, encoded):
        self[key] = encoded


def at_once(coroutine):
    """The result of a coroutine that never really waits. It works inside an async test too."""
    try:
        coroutine.send(None)
    except StopIteration as done:
        return done.value
    raise AssertionError("the coroutine waited")


class Simulation:
    """`answer(call, request)` gives data, a whole Outcome or HOLD, or raises a PerdureError. It may be async.

    Further keywords are fields of the run's Origin. There is no journal: a retry makes its calls again.
    """

    def __init__(self, program, inputs=None, answer=echo, *, seed=None, rollovers=0.0, earlier=None, **origin):
        self.program, self.answer, self.rollover_chance = program, answer, rollovers
        self.ordered, self.random = seed is None, random.Random(seed or 0)
        self.blobs, self.memory, self.now = (
            (earlier.blobs, earlier.memory, earlier.now) if earlier else (Blobs(), {}, START)
        )
        self.resolver = Resolver(self.blobs, new_cache())
        self.events = []
        self.calls = []
        """Each call that was answered or held, with its request as data."""
        self.state_sizes = []
        """The bytes carried over each rollover."""
        self.cancelled = []
        self._out, self._held = [], {}
        origin = {"id": "run", "lineage": "run", "started_at": self.now, "inputs": self.store(inputs or {}), **origin}
        carried = earlier.machine.state.carried.model_copy(deep=True) if earlier else Carried()
        self.machine = Machine(program, first_state(Origin(**origin), carried))
        self.machine.begin(self.now)

    # Moving.

    def settle(self):
        """Go on until only a person, an event, the clock or a held call could move the run."""
        while self.move():
            pass
        return self

    def move(self):
        """One piece of progress; false if there is none to make."""
        if not self._held and self.random.random() < self.rollover_chance:
            self.roll_over()
        machine = self.machine
        worked = machine.advance(self.now, 100 if self.ordered else self.random.choice((1, 2, 5, 100)))
        self._out += iter(machine.take_lookup, None)
        self._out += iter(machine.take_call, None)
        self._collect()
        if not self._out:
            return bool(worked or machine.busy)
        if not machine.busy or (not self.ordered and self.random.random() < 0.5):
            self._finish_one()
        return True

    def roll_over(self):
        """Continue as new: drain what is out, and build a new machine from the encoded state."""
        while self._out:
            self._finish_one()
        self._collect()
        if not self._held:
            encoded = self.machine.state.encode()
            self.state_sizes.append(len(encoded))
            self.machine = Machine(self.program, State.model_validate_json(encoded))

    def sleep(self, seconds):
        """Move the clock, stopping at each timer on the way."""
        end = self.now + seconds
        while (due := self.settle().machine.next_due) is not None and due <= end:
            self.now = max(self.now, due)
            self.machine.tick(self.now)
        self.now = end
        return self

    def decide(self, request, decision="approved", by="ada", groups=None, **more):
        self.machine.decide({"request": request, "decision": decision, "by": by, **more}, self.now, groups)
        return self.settle()

    def send(self, name, data=None, **more):
        self.machine.receive({"name": name, "data": data, **more}, self.now, self.store(data))
        return self.settle()

    def cancel(self):
        self.machine.cancel()
        return self.settle()

    def release(self, call_id, result=None):
        """Finish a held call with data or an Outcome."""
        number = next(number for number, call in self._held.items() if call.id == call_id)
        self.machine.complete(number, self._outcome(self._held.pop(number), result))
        return self.settle()

    def retry(self, **origin):
        """The next try of the run, which recalls this one's decisions, events and handled failures."""
        old = self.machine.state.origin
        origin = {"attempt": old.attempt + 1, "started_at": old.started_at, **origin}
        return Simulation(self.program, self.data(old.inputs), self.answer, earlier=self, **origin).settle()

    # Looking.

    @property
    def status(self):
        return self.machine.status

    @property
    def outputs(self):
        outputs = self.machine.state.outputs
        return None if outputs is None else self.data(outputs)

    @property
    def error(self):
        return self.machine.state.error

    @property
    def warnings(self):
        return self.machine.state.warnings

    @property
    def requests(self):
        return self.machine.open_requests

    @property
    def held(self):
        return [call.id for call in self._held.values()]

    def logged(self, kind):
        return [event for event in self.events if event["kind"] == kind]

    def data(self, value):
        return at_once(self.resolver.resolve(value))

    def store(self, data):
        return at_once(self.resolver.settle(to_plain(data)))

    # The world.

    def _collect(self):
        for event in self.machine.take_events():
            self.events.append(event)
            if event["kind"] == "remember":
                self.memory[event["key"]] = encode(event.get("data"))
        for number in self.machine.take_cancels():
            if number in self._held:
                self.cancelled.append(self._held.pop(number).id)
                self.machine.complete(number, Outcome(error=Failure(code="cancelled", message="It was cancelled.")))

    def _finish_one(self):
        number, effect = self._out.pop(0 if self.ordered else self.random.randrange(len(self._out)))
        try:
            outcome = self._call(number, effect) if hasattr(effect, "kind") else self._look_up(effect)
        except PerdureError as error:
            outcome = Outcome(error=failure_of(error))
        if outcome is not None:
            self.machine.complete(number, Outcome.model_validate_json(outcome.encode()))

    def _look_up(self, lookup):
        if lookup.value is not None:
            return Outcome(value=at_once(self.resolver.evaluate(lookup.value, peek=lookup.peek)))
        found = self.memory.get(lookup.recall)
        return Outcome(value=None if found is None else inline(decode(found)))

    def _call(self, number, call):
        if call.settle is not None:
            return Outcome(value=self.store(self.data(call.settle)))
        request = self.data(call.request)
        self.calls.append((call, request))
        result = self.answer(call, request)
        if result is HOLD:
            self._held[number] = call
            return None
        return self._outcome(call, at_once(result) if hasattr(result, "send") else result)

    def _outcome(self, call, result):
        if isinstance(result, Outcome):
            return result
        return Outcome(value=self.store(result), usage=Usage(10, 5, 0.001, 1) if call.kind == "model" else Usage())
