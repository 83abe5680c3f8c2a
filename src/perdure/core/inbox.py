"""The life of a request: opening, votes, reminders, escalation, and its end."""

from collections.abc import Mapping
from typing import Any

from perdure.core.durations import format_moment
from perdure.core.effects import Outcome
from perdure.core.requests import Decision, Refused, Request, judge, merge, parse_decision
from perdure.core.run import Run, handler
from perdure.core.state import Task
from perdure.core.values import inline
from perdure.errors import suggest


def ask(run: Run, step: str, name: str, request: Request, note: str, context: Any, *, expiry_is_final: bool) -> None:
    """Ask for a node, unless an earlier try already has a verdict on exactly what would be shown."""
    shown = [request.kind, request.title, request.data, request.approvers, request.quorum, request.barred]
    key = run.memory_key(name, [*shown, request.accepts] if request.kind == "ask" else shown)
    pending = {"name": name, "request": request.as_json(), "note": note, "key": key, "final": expiry_is_final}
    run.recall(step, key, "request.recalled", {**pending, "context": context})


@handler("request.recalled")
def _recalled(run: Run, task: Task, outcome: Outcome) -> None:
    pending = task.note
    request, context = Request.model_validate(pending.pop("request")), pending.pop("context")
    pending["marks"] = context.pop("marks", {})
    verdict = outcome.peeked()
    if verdict is None or (
        verdict["decision"] == "approved" and not _covers(verdict.get("marks", {}), pending["marks"])
    ):
        open_request(run, task.step, pending["name"], request, "request.decided", pending, context)
        return
    verdict = {name: part for name, part in verdict.items() if name != "marks"}
    facts = {"title": request.title, "data": request.data, "verdict": verdict}
    run.log("request_carried", step=task.step, request=pending["name"], **facts)
    run.add(Task(step=task.step, then="node", note=pending["note"], outcome=Outcome(value=inline(verdict))))


def _covers(approved: Mapping[str, str | None], wanted: Mapping[str, str | None]) -> bool:
    """Whether the calls behind an approval are those that its approvers were shown. None is a value not known yet."""
    return all(name in approved and (mark is None or approved[name] in (None, mark)) for name, mark in wanted.items())


@handler("request.decided")
def _decided(run: Run, task: Task, outcome: Outcome) -> None:
    verdict = outcome.peeked()
    if verdict["decision"] != "expired" or task.note["final"]:
        run.remember(task.note["key"], {**verdict, "marks": task.note["marks"]})
    run.add(Task(step=task.step, then="node", note=task.note["note"], outcome=outcome))


def open_request(
    run: Run, step: str | None, name: str, request: Request, then: str, note: Any, context: Any = None
) -> None:
    # A retry asks under a new id, so that a decision meant for the last try can't land on this one.
    attempt = run.state.origin.attempt
    request.id = name if attempt == 1 else f"{name}@{attempt}"
    request.step = step or request.step
    request.opened_at = run.state.now
    request.remind_at = None if request.remind is None else run.state.now + request.remind
    run.add(Task(step=step, then=then, note=note, request=request, due=request.next_due()))
    run.log("request_opened", step=request.step, request=request.id, state=request.as_json(), context=context)
    _announce(run, step, request, "opened")


def withdraw(run: Run, request: Request) -> None:
    run.log("request_closed", step=request.step, request=request.id, outcome="withdrawn")


def decide(run: Run, body: Any, at: float, groups: Mapping[str, bool]) -> None:
    """Count a decision, or log why not. `at` is when the server received it."""
    request = None
    attempt = {**describe_attempt(body), "received_at": at}
    try:
        decision = parse_decision(body)
        if (request := find_request(run, decision.request)) is None:
            hint = suggest(decision.request[:200], list(run.requests)[:100])
            raise Refused("not_open", f"No request '{decision.request[:200]}' is open. {hint}".strip())
        data = judge(request, decision, at, groups)
    except Refused as refusal:
        run.log("decision", **_seen(request), **attempt, refused=refusal.code, reason=refusal.message)
        return
    standing = {"groups": [group for group, inside in groups.items() if inside] or None}
    run.log("decision", **_seen(request), **attempt, **standing, data=data, bound=decision.revision is not None)
    _count(run, request, decision, data, at)


def find_request(run: Run, request_id: Any) -> Request | None:
    number = run.requests.get(request_id) if isinstance(request_id, str) else None
    return None if number is None else run.state.tasks[number].request


def describe_attempt(body: Any) -> dict[str, str]:
    """What can be told of a decision, however malformed it is."""
    said = body if isinstance(body, dict) else {}
    keys = ("id", "request", "decision", "by", "comment")
    return {key: said[key][:10_000] for key in keys if isinstance(said.get(key), str)}


def _seen(request: Request | None) -> dict[str, Any]:
    if request is None:
        return {}
    return {"step": request.step, "title": request.title, "shown": request.shown(), "revision": request.revision}


def _count(run: Run, request: Request, decision: Decision, data: Any, at: float) -> None:
    if decision.id is not None:
        request.counted = [*request.counted[-999:], decision.id]
    if decision.decision == "approved":
        if data is not None:
            # Earlier votes were for other data.
            request.edits, request.revision, request.votes = merge(request.edits, data), request.revision + 1, []
        vote = {"by": decision.by, "comment": (decision.comment or "")[:1000], "at": format_moment(at)}
        request.votes = [*request.votes, vote]
        if len(request.votes) < request.quorum:
            run.log("request_changed", step=request.step, request=request.id, state=request.as_json())
            return
    close(run, request, decision.decision, decision.by, decision.comment or "", data)


def close(run: Run, request: Request, outcome: str, by: str = "", comment: str = "", data: Any = None) -> None:
    data = request.edits if request.kind == "approval" else data
    verdict = {"decision": outcome, "by": by, "comment": comment, "data": data, "votes": request.votes}
    run.log("request_closed", step=request.step, request=request.id, outcome=outcome, by=by or None)
    run.deliver(run.requests[request.id], Outcome(value=inline(verdict)))


def fall_due(run: Run, number: int, request: Request, reached: float) -> None:
    """After an outage several times may have passed. Only the gravest is acted on."""
    if request.deadline is not None and request.deadline <= reached:
        close(run, request, "expired")
        return
    now = max(run.state.now, reached)
    escalates = not request.escalated and request.escalate_at is not None and request.escalate_at <= now
    request.escalated |= escalates
    request.remind_at = None if request.remind is None else now + request.remind
    run.set_timer(number, request.next_due())
    # The deadline has a timer of its own to come, behind any decision that was in time.
    if request.deadline is None or request.deadline > now:
        event = "escalated" if escalates else "due"
        run.log("request_changed", step=request.step, request=request.id, event=event, state=request.as_json())
        _announce(run, run.state.tasks[number].step, request, event)


def _announce(run: Run, step: str | None, request: Request, event: str) -> None:
    if step is None:
        return
    # A paused run sends no notices. However long the pause, one reminder follows it.
    unsent = (run.state.tasks[number] for number in run.state.steps[step].tasks)
    if not any(task.then == "announce" and task.note == [request.id, event] for task in unsent):
        run.add(Task(step=step, then="announce", note=[request.id, event], outcome=Outcome()))
