"""One execution of a node: all that a node kind can see and do."""

from functools import cached_property
from typing import Any

from perdure.core import calls, inbox, waits
from perdure.core.context import describe_context
from perdure.core.effects import Call, Failure
from perdure.core.flow import Flow, Program
from perdure.core.graph import split_wire
from perdure.core.hooks import Hook
from perdure.core.node import NORMAL, Retry, Settings
from perdure.core.requests import Request
from perdure.core.run import Run
from perdure.core.scopes import bind, grouped, open_scope, rendering, stop_tasks
from perdure.core.state import Ended, Origin
from perdure.core.types import Schema
from perdure.core.values import NULL, Value, computed, inline

HANDED_DOWN = ("retry", "cache")
"""On a map, a loop or a sub-flow, these are defaults for the calls inside."""


@computed("truth")
def truth(value: Any) -> bool:
    return bool(value)


class Step:
    """Whatever a step begins under a key comes back to its node's `resume` or `recover` with that key."""

    def __init__(self, run: Run, step_id: str) -> None:
        self._run = run
        self.id = step_id
        self.running = run.state.steps[step_id]
        self.scope = run.state.scopes[self.running.scope]
        self.graph = run.program.graph(self.scope.flow, self.scope.path)
        self.name = self.running.node
        self.node = self.graph.nodes[self.name]
        self.memo = self.running.memo

    @property
    def now(self) -> float:
        return self._run.state.now

    @property
    def run_id(self) -> str:
        return self._run.state.origin.id

    @property
    def origin(self) -> Origin:
        return self._run.state.origin

    @property
    def starters(self) -> list[str]:
        return self._run.state.origin.starters

    @property
    def program(self) -> Program:
        return self._run.program

    @property
    def declared_data(self) -> Schema | None:
        """The type that the checker found for the node's `data`."""
        return self.program.data_types.get(self.scope.flow, {}).get(".".join([*self.scope.path, self.name]))

    @cached_property
    def names(self) -> dict[str, Value]:
        return bind(self.scope, self.graph.uses[self.name], self.graph.needs[self.name])

    def after(self, seconds: float | None) -> float | None:
        return None if seconds is None else self.now + seconds

    def setting(self, name: str) -> Any:
        """The node's own setting, or else the nearest default."""
        givers = self._givers(name)
        return getattr(givers[0], name) if givers else None

    def is_wired(self, exit_: str) -> bool:
        return exit_ in self.graph.wired[self.name]

    def ended_by(self, wire: str) -> Ended | None:
        ended = self.scope.ended[split_wire(wire)[0]]
        return None if self.graph.wire_exits(wire).isdisjoint(ended.exits) else ended

    def subflow_key(self, written: str) -> str:
        return self.program.links[self.scope.flow][written]

    def subflow(self, written: str) -> Flow:
        return self.program.flows[self.subflow_key(written)]

    def render(self, template: Any, more: dict[str, Value] | None = None) -> Value:
        """The template as a value. Nothing is evaluated until something needs the data."""
        return rendering(template, self.names | more if more else self.names)

    def evaluate(self, value: Value, key: str) -> None:
        """Gives the value settled: inline if it is small, else by reference."""
        self._run.evaluate(self.id, value, "node", key)

    def peek(self, value: Value, key: str) -> None:
        """Gives the value inline."""
        self._run.evaluate(self.id, value, "node", key, peek=True)

    def test(self, value: Value, key: str) -> None:
        self.peek(truth(value=value), key)

    def store(self, chain: Value, key: str) -> None:
        """Gives, inline, the same chain with nothing left in its tail."""
        self.peek({"link": {**chain, "tail": list(chain["tail"])}}, key)

    def call(
        self,
        kind: str,
        request: Value,
        key: str = "",
        *,
        undo: Value | None = None,
        approved: bool | None = None,
        keep_failure: bool = False,
        fresh: bool = False,
    ) -> None:
        single, call_id = self.node.ACTIVITY == "call", self._within(key)
        deadline = self.setting("deadline") if single else None
        call = Call(
            id=call_id,
            kind=kind,
            request=request,
            retry=self._retry(),
            timeout=self.setting("timeout"),
            deadline=deadline and self.running.since + deadline,
            cache=None if fresh else self.setting("cache"),
            approved=self.running.approved if approved is None else approved,
            salt=self._run.salt(call_id),
            keep_failure=keep_failure,
        )
        calls.issue(self._run, self.id, call, "node", key, undo)

    def ask(self, request: Request, key: str = "") -> None:
        """Gives, inline, `{decision, by, comment, data, votes}`."""
        context = describe_context(self._run, self.id)
        inbox.ask(
            self._run, self.id, self._within(key), request, key, context, expiry_is_final=self.is_wired("expired")
        )

    def tell(self, hook: Hook, call_id: str, more: dict[str, Value], body: Any) -> None:
        calls.tell(self._run, hook, call_id, grouped(self.names | more), body, about=self.id)

    def sleep(self, until: float, written: str) -> None:
        waits.sleep(self._run, self.id, until, written)

    def listen(self, event: str, deadline: float | None, key: str) -> None:
        """Gives the event's data, or fails with the code `expired`."""
        waits.listen(self._run, self.id, event, deadline, key, expiry_is_final=self.is_wired("expired"))

    def spawn(self, key: str, names: dict[str, Value]) -> None:
        """Run the node's body. Gives its `body_outputs` as fields, not evaluated yet."""
        outer = {name: self.names[name] for name in self.graph.bodies[self.name].free if name in self.names}
        path = [*self.scope.path, self.name]
        open_scope(
            self._run, f"{self.id}.{key}.", self.scope.flow, path, outer | names, self.id, key, self.running.approved
        )

    def enter(self, flow: str, inputs: Value, key: str = "", *, approved: bool | None = None) -> None:
        """Run a sub-flow. Gives its outputs as fields, not evaluated yet."""
        guarded = self.running.approved if approved is None else approved
        names = self._run.names(inputs)
        open_scope(self._run, f"{self._within(key)}.", self.subflow_key(flow), [], names, self.id, key, guarded)

    def report_rejection(self, by: str, comment: str) -> None:
        scope = self.scope
        while scope.step is not None:
            outer = Step(self._run, scope.step)
            outer.node.rejected_within(outer, self._run.state.tasks[scope.task].note, by, comment)
            scope = outer.scope

    def note(self, kind: str) -> None:
        self._run.log(kind, step=self.id)

    def warn(self, code: str, message: str, *, repairable: bool = False) -> None:
        """`repairable`: a retry of the finished run could do better."""
        self._run.warn(self.id, code, message)
        self._run.state.repairable |= repairable

    def finish(self, result: Value, *exits: str, approved: bool = False, error: Value | None = None) -> None:
        ended = {"exits": list(exits or (NORMAL,)), "error": error, "approved": approved or self.running.approved}
        self._end(result, "step.finished", {name: fact for name, fact in ended.items() if fact})

    def skip(self, why: str) -> None:
        self._end(NULL, "step.skipped", why)

    def fail(self, error: Failure, **more: Value) -> None:
        """`more` adds fields to what `errors.NODE` reads."""
        if self.node.reports_errors():
            more.setdefault("items", inline([]))
        error = error if error.node else error.model_copy(update={"node": self.id})
        self._end(NULL, "step.failed", {"error": error.as_json(), "value": error.as_value(**more)})

    def fail_with(self, code: str, message: str) -> None:
        self.fail(Failure(code=code, message=message))

    def _end(self, result: Value, then: str, note: Any) -> None:
        stop_tasks(self._run, self.id)
        self._run.evaluate(self.id, result, then, note)

    def _within(self, key: str) -> str:
        return f"{self.id}:{key}" if key else self.id

    def _givers(self, name: str) -> list[Settings]:
        """Those that set it, the nearest first. A file's `defaults` are for its own nodes only."""
        givers: list[Settings] = [self.node]
        if self.node.ACTIVITY != "none":
            defaults = [self.program.flows[self.scope.flow].defaults]
            inner = self
            while name in HANDED_DOWN and inner.scope.step is not None:
                if defaults and not inner.scope.path:
                    givers.append(defaults.pop())
                inner = Step(self._run, inner.scope.step)
                givers.append(inner.node)
            givers += defaults
        return [giver for giver in givers if name in giver.__pydantic_fields_set__]

    def _retry(self) -> Retry | None:
        policies: list[Retry] = [retry for giver in self._givers("retry") if (retry := getattr(giver, "retry", None))]
        if len(policies) < 2:
            return next(iter(policies), None)
        given = {name: getattr(retry, name) for retry in reversed(policies) for name in sorted(retry.model_fields_set)}
        return policies[0].model_copy(update=given)
