"""Sleeps and outside events. A retry or a fork goes on with them where the earlier run stood."""

from typing import Any

from perdure.core.effects import Failure, Outcome
from perdure.core.run import Run, handler
from perdure.core.state import Task
from perdure.core.values import Value, inline

MAX_EARLY_EVENTS = 1000
EVENT_FORM = (
    'An event is {"name": text, "data": anything, "id": text, "by": text}, with at most 200 characters of text.'
)
_EXPIRED = Outcome(error=Failure(code="expired", message="No event came in time."))


def sleep(run: Run, step: str, until: float, written: str) -> None:
    key = run.memory_key(step, ["sleep", written])
    run.recall(step, key, "sleep.recalled", {"key": key, "until": until})


@handler("sleep.recalled")
def _sleep_recalled(run: Run, task: Task, outcome: Outcome) -> None:
    until = outcome.peeked()
    if until is None:
        run.remember(task.note["key"], until := task.note["until"])
    run.log("sleeping", step=task.step, until=until)
    over = Outcome() if until <= run.state.now else None
    run.add(Task(step=task.step, then="node", note="", due=until, sleep=True, outcome=over))


def listen(run: Run, step: str, name: str, deadline: float | None, note: str, *, expiry_is_final: bool) -> None:
    key = run.memory_key(step, ["event", name, note])
    pending = {"key": key, "name": name, "deadline": deadline, "note": note, "final": expiry_is_final}
    run.recall(step, key, "event.recalled", pending)


@handler("event.recalled")
def _event_recalled(run: Run, task: Task, outcome: Outcome) -> None:
    pending, mailbox = task.note, run.state.carried.mailbox
    if outcome.value is not None:
        run.add(Task(step=task.step, then="node", note=pending["note"], outcome=Outcome(**outcome.peeked())))
        return
    number = run.add(
        Task(step=task.step, then="event.over", note=pending, event=pending["name"], due=pending["deadline"])
    )
    if early := next((event for event in mailbox if event["name"] == pending["name"]), None):
        mailbox.remove(early)
        _settle(run, number, Outcome(value=early["data"]))
    else:
        run.log("listening", step=task.step, event=pending["name"], until=pending["deadline"])


@handler("event.over")
def _event_over(run: Run, task: Task, outcome: Outcome) -> None:
    run.add(Task(step=task.step, then="node", note=task.note["note"], outcome=outcome))


def _settle(run: Run, number: int, outcome: Outcome) -> None:
    """Remembered at once, since a paused run may be cancelled before its step takes the event."""
    pending = run.state.tasks[number].note
    if outcome.error is None or pending["final"]:
        run.remember(pending["key"], outcome.as_json())
    run.deliver(number, outcome)


def expire(run: Run, number: int) -> None:
    _settle(run, number, _EXPIRED)


def listeners_of(run: Run, name: Any) -> list[int]:
    return [number for number in run.listeners if run.state.tasks[number].event == name]


def is_event(body: Any) -> bool:
    return (
        isinstance(body, dict)
        and body.keys() <= {"name", "data", "id", "by"}
        and bool(body.get("name"))
        and all(
            text is None or (isinstance(text, str) and len(text) <= 200) for text in map(body.get, ("name", "id", "by"))
        )
    )


def receive(run: Run, body: Any, at: float, stored: Value | None) -> None:
    """Give an event to the step that has waited longest for it, or keep it. `stored` stands for large data."""
    carried = run.state.carried
    if not is_event(body):
        run.log("event", refused="malformed", reason=EVENT_FORM)
        return
    name, event_id, data = body["name"], body.get("id"), stored or inline(body.get("data"))
    sent = {"name": name, "id": event_id, "by": body.get("by")}
    waiting = [n for n in listeners_of(run, name) if (due := run.state.tasks[n].due) is None or at < due]
    if event_id in carried.event_ids:
        run.log("event", **sent, refused="repeated", reason="This event has already arrived.")
    elif not waiting and len(carried.mailbox) >= MAX_EARLY_EVENTS:
        reason = f"The run already keeps {MAX_EARLY_EVENTS} events that nothing waits for."
        run.log("event", **sent, refused="mailbox_full", reason=reason)
        run.warn(None, "mailbox_full", f"Event '{name}' was dropped. {reason}")
    else:
        run.log("event", **sent, data=data)
        if event_id:
            carried.event_ids = [*carried.event_ids[-999:], event_id]
        if waiting:
            _settle(run, waiting[0], Outcome(value=data))
        else:
            carried.mailbox.append({"name": name, "data": data})
