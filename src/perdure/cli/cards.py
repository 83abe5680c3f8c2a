"""A request, with all that a person needs to decide it."""

from typing import Any

from perdure.cli.output import one_line
from perdure.cli.screen import Screen
from perdure.cli.words import command, in_full, when
from perdure.core.types import describe
from perdure.starter.views import Request

VALUE_CHARS = 4000
_HEADINGS = {
    "approval": "Approval",
    "confirm": "Confirmation",
    "ask": "Question",
    "write": "Write in doubt",
    "undo": "Failed undo",
    "budget": "Budget",
}


def _fields(data: Any) -> str:
    if not isinstance(data, dict):
        return in_full(data, VALUE_CHARS)
    # Indenting keeps a value's own lines from passing for other fields.
    return "\n".join(f"{one_line(k)}: {in_full(v, VALUE_CHARS)}".replace("\n", "\n  ") for k, v in data.items())


def show_request(screen: Screen, request: Request) -> None:
    effects = [
        f"{effect.node} calls {effect.does}\n{_fields(effect.args)}".strip().replace("\n", "\n  ")
        for effect in request.effects
    ]
    trail = [
        f"{passed.step} → {', '.join(passed.exits)}" if passed.exits else f"{passed.step}: {one_line(passed.result)}"
        for passed in request.trail
    ]
    votes = [one_line(vote.by + (f": {vote.comment}" if vote.comment else "")) for vote in request.votes]
    facts = {
        "Data": "" if request.data is None else _fields(request.data),
        "Edited": f"by {one_line(request.votes[0].by)}, after the title was written" if request.revision else "",
        "Answer": describe(request.accepts or {}) if request.kind == "ask" else "",
        "If approved": "\n".join(effects),
        "So far": "\n".join(trail),
        "For": ", ".join(request.approvers),
        "Votes": "\n".join([f"{len(votes)} of {request.quorum}", *votes]) if request.quorum > 1 else "",
        "Deadline": when(request.deadline) if request.deadline else "",
    }
    heading = f"{_HEADINGS[request.kind]} · {request.id}"
    screen.card(heading, request.title, [(label, text) for label, text in facts.items() if text])


def commands_for(request: Request) -> list[str]:
    which = (request.run, request.id)
    match request.kind:
        case "approval":
            # Only a request that needs several people can be edited while it stays open.
            seen = ("--revision", str(request.revision)) if request.quorum > 1 else ()
            return [command("approve", *which, *seen), command("reject", *which)]
        case "confirm":
            endings = ["yes", "no"]
        case "ask":
            endings = ["VALUE"]
        case "budget":
            limits = "".join(f" --set {name}=N" for name in (request.accepts or {}).get("required", []))
            endings = [f"raised{limits}", "stop"]
        case _:
            endings = ["done --result JSON" if request.accepts else "done", "again", "fail"]
    return [f"{command('answer', *which)} {ending}" for ending in endings]
