"""The world as a case describes it."""

import json
import math
from collections import Counter
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

from perdure.core.durations import parse_moment
from perdure.core.effects import Failure, Outcome
from perdure.core.machine import Machine
from perdure.core.requests import groups_of
from perdure.core.resolve import Resolver
from perdure.core.types import ANY, INTEGER, STRING, Mismatch, Schema, conform, object_of
from perdure.core.usage import Usage
from perdure.core.values import inline
from perdure.errors import InvalidError, PerdureError
from perdure.nodes.memory import MEMORY
from perdure.releases.offline import Fact, Unanswered, World
from perdure.releases.outside import Outside
from perdure.releases.trace import Answer, Asked, Made, Said
from perdure.testing.cases import Case, ToolUse

_UNPRICED = Usage(calls=1, unpriced=1)


def key_for(name: str, scripted: Mapping[str, Any]) -> str | None:
    return name if name in scripted else next((key for key in scripted if fnmatchcase(name, key)), None)


def is_named(tool: str, written: str) -> bool:
    """A tool goes by its full name, or by the end of it."""
    return tool == written or tool.endswith((f".{written}", f"/{written}", f":{written}"))


class Scripted(World):
    """When `outside` is live, the models are asked whatever is scripted, and so are reads that are not scripted."""

    def __init__(self, case: Case, outside: Outside) -> None:
        self._case = case
        self._outside = outside
        self._start = parse_moment(case.run.started_at)
        self._turns = Counter[str]()

    def facts(self) -> Iterator[Fact]:
        for order, event in enumerate(self._case.events):
            at = self._start + event.after
            yield Fact(at, order, partial(Machine.receive, body={"name": event.name}, at=at, stored=inline(event.data)))

    async def call(self, made: Made, resolver: Resolver) -> Answer:
        case, outside = self._case, self._outside
        made.write = outside.is_write(made)
        if made.kind == "model" and outside.live:
            return await outside.call(made, resolver)
        usage = case.usage.get(made.id, _UNPRICED) if made.kind == "model" else Usage()
        if failure := self._refusal(made):
            return Answer(Outcome(error=failure), made.at)
        if (key := key_for(made.id, case.failures)) is not None:
            trouble = case.failures[key]
            failure = Failure(
                code=trouble.code, message=trouble.message, raw=(trouble.raw and inline(trouble.raw)) or None
            )
            return Answer(Outcome(error=failure, usage=usage), made.at)
        try:
            replies = self._reply(made)
        except Mismatch as error:
            raise InvalidError("bad_case", f"The reply for {made.id} does not fit its type. {error}") from None
        if not replies:
            try:
                return await outside.call(made, resolver)
            except Unanswered:
                if not (made.write and outside.live):
                    raise Unanswered(f"the case has no reply from {made.name}. Add one under 'replies'") from None
                replies = [_blank(self._returns(made))]
        value = await resolver.settle(replies[0])
        return Answer(Outcome(value=value, usage=usage, wrote=made.key if made.write else None), made.at)

    def _refusal(self, made: Made) -> Failure | None:
        """What a worker would say before it called the tool."""
        try:
            if (tool := self._outside.python_tool(made)) is not None:
                if tool.signature.approval and not made.call.approved:
                    raise PerdureError("not_approved", f"{made.name} needs an approval, and none stands before it.")
                tool.bind(made.request.get("args") or {})
        except PerdureError as error:
            return Failure(code=error.code, message=error.message)
        return None

    def _reply(self, made: Made) -> list[Any]:
        """The scripted reply alone in a list, since null is one too."""
        case = self._case
        with_tools = made.kind == "model" and "tools" in made.request
        if with_tools and made.id not in case.replies and (key := key_for(made.step or "", case.turns)) is not None:
            self._turns[step := made.step or ""] += 1
            return [_turn(made, turn) for turn in case.turns[key][self._turns[step] - 1 :][:1]]
        # A wildcard is not meant for the rules and lists that a node goes through on its way.
        key = key_for(made.id, case.replies)
        if key is not None and (key == made.id or made.kind not in ("match", "signatures")):
            reply = case.replies[key]
            if with_tools:
                return [reply if isinstance(reply, dict) and "message" in reply else _turn(made, reply)]
            return [self._checked(made, reply)]
        if made.kind == MEMORY:
            keys = made.request.get("get")
            return [[] if "search" in made.request else dict.fromkeys(keys) if isinstance(keys, list) else None]
        named = (reply for name, reply in case.tools.items() if made.kind == "tool" and is_named(made.name, name))
        return [self._checked(made, reply) for reply in named][:1]

    def _checked(self, made: Made, reply: Any) -> Any:
        conformed = conform(reply, self._returns(made))
        return reply if made.kind == "tool" else conformed

    def _returns(self, made: Made) -> Schema:
        if made.kind == "model":
            return made.request.get("schema") or STRING
        if made.kind == "http":
            body = ANY if made.request.get("accept") else made.request.get("output") or ANY
            return object_of({"status": INTEGER, "body": body})
        if made.kind == "code":
            return made.request.get("output") or ANY
        return tool.signature.returns if (tool := self._outside.python_tool(made)) else ANY

    def decide(self, asked: Asked) -> str | None:
        decisions, request = self._case.decisions, asked.request
        if (key := key_for(asked.name, decisions) or key_for(request.step, decisions)) is None:
            return "the case has no decision on it. Add one under 'decisions'"
        for order, decision in enumerate(decisions[key]):
            if decision.decision == "expired":
                asked.silent_until = math.inf if request.deadline else 0
                return None if request.deadline else "it has no timeout, so it can't expire"
            body = decision.model_dump(exclude_none=True) | {"by": decision.by or f"tester {order + 1}"}
            saved = decision.by is None or self._case.requests
            groups = None if saved else groups_of(decision.by or "", self._outside.config.groups)
            asked.said.append(Said(body, request.opened_at, order, groups))
        return None


def _turn(made: Made, turn: Any) -> dict[str, Any]:
    """An agent's turn, from `{tool, args}`, a list of those, or else its answer."""
    listed = turn if isinstance(turn, list) else [turn]
    if not (
        listed and all(isinstance(one, dict) and "tool" in one and one.keys() <= {"tool", "args"} for one in listed)
    ):
        value = conform(turn, made.request.get("schema") or STRING)
        text = value if isinstance(value, str) else json.dumps(value)
        return {"message": {"role": "assistant", "content": text}, "value": value}
    offered, calls = [tool["name"] for tool in made.request["tools"]], []
    for index, one in enumerate(listed):
        use = ToolUse.model_construct(tool=str(one["tool"]), args=one.get("args", {}))
        name = next((name for name in offered if is_named(name, use.tool)), use.tool)
        function = {"name": name, "arguments": json.dumps(use.args)}
        calls.append({"id": f"call_{made.id.rpartition(':')[2]}_{index}", "type": "function", "function": function})
    return {"message": {"role": "assistant", "content": None, "tool_calls": calls}}


def _blank(schema: Schema) -> Any:
    """An empty value of the type, to stand for the result of a write that is not made."""
    if "enum" in schema:
        return schema["enum"][0]
    if schema.get("type") == "object":
        return {name: _blank(part) for name, part in schema.get("properties", {}).items()}
    return {"string": "", "number": 0, "integer": 0, "boolean": False, "array": []}.get(str(schema.get("type")))
