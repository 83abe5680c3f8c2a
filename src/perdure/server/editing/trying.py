"""Runs one node of a draft by itself. Models and reads are real. Nothing is written, and nothing is stored."""

import asyncio
from typing import Any, Literal

from pydantic import BaseModel, Field

from perdure.config import Config
from perdure.core.flow import Program
from perdure.errors import FlowError, InvalidError, PerdureError
from perdure.flows.document import read_document
from perdure.flows.loader import walk_nodes
from perdure.flows.result_types import locate
from perdure.flows.shape import Broken, build_flow
from perdure.releases.outside import Outside
from perdure.releases.trace import Made
from perdure.server.editing import guards
from perdure.testing.cases import Case
from perdure.testing.running import play

SECONDS = 180
_OF_WIRING = ("forgotten_exit", "needs_approval")


class TriedCall(BaseModel):
    """A call that is `withheld` was not made, and an empty result stood for it."""

    name: str
    request: Any
    withheld: bool


class Tried(BaseModel):
    status: Literal["completed", "failed", "waiting"]
    result: Any
    exits: list[str]
    why: str | None = Field(description="Why it failed, or what it would wait for.")
    calls: list[TriedCall]
    seconds: float
    tokens: int


class _Unapproved(Outside):
    """No approval stands before a node that runs alone, so a tool that needs one is withheld even if it only reads."""

    def is_write(self, made: Made) -> bool:
        return super().is_write(made) or bool((tool := self.python_tool(made)) and tool.signature.approval)


def program_for(config: Config, file: str, text: str, node: list[str]) -> Program:
    """Mistakes elsewhere in the draft, and exits that are not wired yet, do not keep a node from being tried."""
    guards.guard(config, file, text)
    try:
        return guards.program_of(config, file, text)
    except FlowError as error:
        flow, _ = build_flow(read_document(text, file))
        own = [
            problem
            for problem in error.problems
            if f"{problem.node}/".startswith("/".join(node) + "/") and problem.code not in _OF_WIRING
        ]
        within = (inner for place, inner in walk_nodes(flow.nodes) if list(place[1::2][: len(node)]) == node)
        if own or any(isinstance(inner, Broken) or inner.subflows() for inner in within):
            raise FlowError(own or error.problems) from None
        return Program(root=flow.name, flows={flow.name: flow})


async def try_node(config: Config, program: Program, node: list[str], values: dict[str, Any]) -> Tried:
    """`values` are what the node reads, by name, with the flow's inputs under `inputs`."""
    site, inputs = locate(program, ".".join(node), numbered=False)[-1], values.get("inputs") or {}
    if not isinstance(inputs, dict):
        raise InvalidError("invalid_input", "'inputs' must map names to values.")
    given = {name: value for name, value in values.items() if name != "inputs"}
    case = Case(node=".".join(node), inputs=inputs, given=given)
    try:
        async with asyncio.timeout(SECONDS), _Unapproved(config, live=True) as outside:
            trace = await play(program, case, outside)
    except TimeoutError:
        raise PerdureError("too_slow", f"A node that runs alone has {SECONDS} seconds. Run the flow instead.") from None
    passage = trace.steps.get(site.name)
    why = "It needs a person or an event, which it has only when the flow is run." if trace.gaps else None
    if passage and passage.status == "skipped":
        why = "It was skipped, since its 'if' is false."
    return Tried(
        status="failed" if trace.error else "waiting" if trace.gaps else "completed",
        result=await trace.data(passage.result if passage else None),
        exits=list(passage.exits if passage else ()),
        why=trace.error.message if trace.error else why,
        calls=[TriedCall(name=made.name, request=made.request, withheld=made.write) for made in trace.calls[:50]],
        seconds=trace.seconds,
        tokens=trace.usage.input_tokens + trace.usage.output_tokens,
    )
