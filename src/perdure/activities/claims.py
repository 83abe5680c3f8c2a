"""Reads the journal to decide whether a call may be made. This is where a write is kept from being repeated."""

from dataclasses import dataclass, replace

from perdure.core.effects import Call, Outcome
from perdure.core.plain import as_text
from perdure.core.signature import Signature
from perdure.core.usage import UNUSED
from perdure.store.journal import Entry, Page


@dataclass(frozen=True)
class Unsure:
    """A person must say what to do."""

    message: str
    generation: int
    changed: bool = False


def recorded(page: Page, entry: Entry) -> Outcome:
    """What an entry that is over gives to this try of the run. Usage counts only in the try that spent it."""
    reused = (entry.run, entry.attempt) != (page.run, page.attempt)
    if not (reused or entry.write or entry.generation):
        return entry.outcome
    facts = {
        "generation": entry.generation,
        "reused": reused or entry.outcome.reused,
        "usage": UNUSED if reused else entry.outcome.usage,
        # A fork must not undo what the run that it came from did.
        "wrote": page.key if entry.write and entry.outcome.value and entry.run == page.run else None,
    }
    return entry.outcome.model_copy(update=facts)


async def reused(page: Page, entry: Entry) -> Outcome:
    if entry.write:
        await page.note_reuse()
    return recorded(page, entry)


def unknown(name: str, entry: Entry) -> Unsure:
    return Unsure(f"The write {name} was begun, and its outcome is unknown.", entry.generation)


async def claim(page: Page, call: Call, signature: Signature) -> Entry | Outcome | Unsure:
    """Gives the claimed entry; or the recorded outcome; or why a person is needed."""
    allowed = call.again is not None
    while True:
        first = page.new_entry(0 if call.again is None else call.again + 1)
        if await page.claim(first, despite_others=allowed):
            return first
        seen = await page.read()
        if seen is not None and seen.token == page.token and seen.state == "started":
            # The claim was committed, and only its reply was lost.
            return seen
        if seen is not None and seen.state == "done":
            return await reused(page, seen)
        ours = seen is not None and (seen.run, seen.attempt) == (page.run, page.attempt)
        if page.slot and not allowed and not ours and (other := await page.other_write()):
            return _changed(signature.name, other, seen)
        if seen is None:
            continue
        again = call.again is not None and call.again >= seen.generation
        if seen.state == "started" and not signature.repeatable and not again:
            if await page.doubt():
                return unknown(signature.name, seen)
            continue
        if seen.state == "failed" and ours and seen.outcome.error and not again:
            return recorded(page, seen)
        entry = _next_entry(page, seen, fresh=again or not ours, anew=again or seen.state == "undone")
        if await page.reclaim(seen, entry):
            return entry


def _next_entry(page: Page, seen: Entry, *, fresh: bool, anew: bool) -> Entry:
    """`fresh` starts the count of attempts over, and `anew` gives a new idempotency key."""
    cut_short = seen.state == "started"
    entry = page.new_entry(seen.generation + anew)
    entry.starts, entry.unsure = seen.starts + 1, entry.write and (seen.unsure or cut_short)
    return entry if fresh else replace(entry, failures=seen.failures, lost=seen.lost + cut_short, outcome=seen.outcome)


def _changed(name: str, other: Entry, seen: Entry | None) -> Unsure:
    gave = other.outcome.value or {}
    result = f", which gave {as_text(gave['is'])[:200]}" if "is" in gave else ""
    made = f"has already made a write{result}" if other.state == "done" else "may already have made a write"
    message = f"Call {name} once more, as shown? This step, or one like it in an earlier try, {made}."
    return Unsure(message, seen.generation if seen else 0, changed=True)
