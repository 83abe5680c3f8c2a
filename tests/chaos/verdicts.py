"""Judges the ledger. Each function gives a line for each broken promise."""

from collections import defaultdict

from tests.chaos import ledger

CALLS = ("model", "read", "put", "send", "pay")
ON_ITS_WAY = 2.0
"""A call that arrives this soon after another's result was saved had already been let go."""


def _by_label(entries, *kinds):
    found = defaultdict(list)
    for entry in entries:
        if entry["what"] in kinds:
            found[entry["label"]].append(entry)
    return found


def wrong_ends(ended, entries):
    """Each run completed, with one real answer for each of its calls: the same one that later calls were given."""
    given = {(one["label"], one["nonce"]) for one in entries if one["what"] in CALLS and not one.get("trouble")}
    used = defaultdict(set)
    for entry in entries:
        for label, nonce in entry.get("using", entry.get("said", ())):
            used[label].add(nonce)
    yield from (f"wrong: two answers of {label} were used" for label, nonces in used.items() if len(nonces) > 1)
    for job, run in ended:
        said = set(ledger.TOKEN.findall(str(run.outputs)))
        if run.status != "completed":
            yield f"lost: {run.id} is {run.status}: {run.error}"
        elif odd := {label for label, _ in said} ^ job.labels(run.id) or said - given:
            yield f"wrong: the outputs of {run.id} are off in {sorted(odd)}"


def repeats(entries, saved):
    """`saved` has the time at which Postgres first held each label's result."""
    known = defaultdict(lambda: float("inf"), {label: at + ON_ITS_WAY for label, at in saved.items()})
    for entry in entries:
        for label, _ in entry.get("using", entry.get("said", ())):
            known[label] = min(known[label], entry["at"] + ON_ITS_WAY * ("using" in entry))
    faults = _by_label(entries, "freeze", "back")
    for label, calls in _by_label(entries, *CALLS).items():
        for call in calls:
            if call["at"] > known[label] and not _was_frozen(faults[call["worker"]], known[label], call["at"]):
                yield f"repeated: {label} was called {call['at'] - known[label]:.1f} s after it was recorded"


def _was_frozen(faults, recorded, called):
    """A worker that froze in mid-call, before any result was recorded, finishes sending as it thaws."""
    spells = zip(faults[::2], faults[1::2], strict=False)
    return any(began["at"] < recorded and 0 < called - over["at"] + 0.1 < 2 * ON_ITS_WAY for began, over in spells)


def second_writes(entries):
    for label, calls in _by_label(entries, "put").items():
        if len({call["key"] for call in calls}) > 1:
            yield f"blind: {label} was repeated under another key"
    allowed = _by_label(entries, "again")
    for label, calls in _by_label(entries, "send", "pay").items():
        for earlier, call in enumerate(calls):
            if earlier > sum(said["at"] < call["at"] for said in allowed[label]):
                yield f"blind: {label} was written again, and nobody had said so"


def unapproved(entries):
    approved = _by_label(entries, "approved")
    for label, calls in _by_label(entries, "pay").items():
        if not any(said["at"] < calls[0]["at"] for said in approved[label]):
            yield f"unapproved: {label} was paid with no approval"
