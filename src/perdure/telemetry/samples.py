"""What a step's end or a call adds to the figures. The dashboard and the metrics both count these."""

import re
from dataclasses import dataclass
from functools import lru_cache

from perdure.core.run import Event
from perdure.core.usage import UNUSED, Usage

TOOLS = ("tool", "http")
_PASS = re.compile(r"\.\d+(?=\.)|:[^.]*")


@dataclass(slots=True)
class Sample:
    """With no `status` it is only a call. `worked` is set for a tool's call, and `confidence` for a `classify`."""

    node: str
    type: str = ""
    status: str | None = None
    seconds: float = 0
    usage: Usage = UNUSED
    worked: bool | None = None
    confidence: float | None = None
    unlabelled: bool = False
    """No label fitted, so it is handed off at any threshold."""
    handed_off: bool = False


@lru_cache(4096)
def node_of(step: str) -> str:
    """`each.3.summary` and `each.4.summary` are steps of one node, `each.summary`."""
    return _PASS.sub("", step)


def sample_of(kind: str, event: Event) -> Sample | None:
    """What a retry or a fork reused was counted when it was first made."""
    if event.get("reused") or not event.get("step"):
        return None
    node, type_ = node_of(event["step"]), event["type"]
    if kind == "call":
        return Sample(node, worked="error" not in event) if type_ in TOOLS else None
    own = kind == "step_finished" and not event.get("substituted")
    # A node that took its fallback has failed, though its run goes on. One that a fork replaced never ran.
    if event.get("substituted") and not event.get("attempts"):
        return None
    usage = Usage(**event["usage"]) if "usage" in event else UNUSED
    sample = Sample(node, type_, "completed" if own else "failed", max(event["at"] - event["since"], 0), usage)
    if own and type_ in TOOLS:
        sample.worked = True
    elif own and type_ == "classify" and (result := event["result"].get("is")):
        sample.confidence, sample.unlabelled = result["confidence"], result["label"] == "otherwise"
        sample.handed_off = "otherwise" in event["exits"]
    return sample
