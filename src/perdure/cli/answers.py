"""From what a person types to a decision, and from its receipt to what they are told."""

from collections.abc import Sequence
from typing import Any

from perdure.cli.words import command
from perdure.core.types import Schema
from perdure.errors import InvalidError, suggest
from perdure.flows.inputs import parse_assignments
from perdure.starter.client import Client
from perdure.starter.views import Receipt, Request, Run

_WORDS = {"yes": "approved", "y": "approved", "no": "rejected", "n": "rejected"}


def choose(run: Run, named: str | None, decision: str | None = None) -> Request | None:
    """The open request that is meant. With None, the client refuses the decision and records that it did."""
    if named is not None:
        return next((request for request in run.waiting if request.id == named), None)
    fitting = [request for request in run.waiting if decision in request.choices] or run.waiting
    if len(fitting) > 1:
        names = ", ".join(request.id for request in fitting[:10]) + ", …" * (len(fitting) > 10)
        raise InvalidError("which_request", f"Run '{run.id}' has {len(fitting)} open requests. Name one: {names}.")
    return next(iter(fitting), None)


def typed(name: str, text: str, schema: Schema | None) -> Any:
    """One value, read as `--input` reads it."""
    # References inside the type count from its root.
    holder = {"type": "object", "properties": {name: schema or {}}, "$defs": (schema or {}).get("$defs", {})}
    return parse_assignments([f"{name}={text}"], holder)[name]


def edits(request: Request, pairs: Sequence[str]) -> dict[str, Any] | None:
    return parse_assignments(pairs, request.accepts or {}) if pairs else None


def interpret(request: Request, value: str, pairs: Sequence[str], result: str | None) -> tuple[str, Any]:
    """The decision that an answer stands for, and its data."""
    word = value.strip().lower()
    decision = "answered" if request.kind == "ask" else _WORDS.get(word, word)
    if decision not in request.choices:
        words = ["yes", "no"] if "approved" in request.choices else request.choices
        hint = suggest(word, words)
        takes = f"Request '{request.id}' takes {' or '.join(words)}."
        raise InvalidError("invalid_input", f"{takes} {hint}" if hint.endswith("?") else takes)
    if pairs and decision not in ("approved", "raised"):
        raise InvalidError("invalid_input", "--set goes only with 'raised', or with 'yes' to an approval.")
    if result is not None and decision != "done":
        raise InvalidError("invalid_input", "--result goes only with 'done'.")
    match decision:
        case "answered":
            return decision, typed("answer", value, request.accepts)
        case "done" if result is not None:
            return decision, typed("result", result, request.accepts)
        case "raised":
            return decision, edits(request, pairs) or {}
    return decision, edits(request, pairs)


async def explain(client: Client, receipt: Receipt, what: str) -> str:
    if receipt.status == "refused":
        return f"Refused: {receipt.reason}"
    wait = f"`{command('wait', receipt.run)}`"
    if receipt.status == "queued":
        then = f"Run {wait} to go on." if client.connection.stack else f"Start `perdure worker`, then run {wait}."
        return f"Queued: {what}. It is stored, and is judged when a worker takes it.\n{then}"
    run = await client.get(receipt.run)
    if still := receipt.request and choose(run, receipt.request):
        return f"Counted: {what}. It has {len(still.votes)} of the {still.quorum} approvals that it needs."
    return f"Counted: {what}.\n{wait} shows the rest of the run."
