"""Where each key and value stands in a YAML text."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


@dataclass
class Span:
    """A value. It ends with its last character, before any comment or blank line. `inline`: it is in brackets."""

    start: int
    end: int
    inline: bool = False
    entries: list[Entry] = field(default_factory=list)


@dataclass
class Entry:
    """A pair of a mapping, or an item of a list. `start` to `head` is the key, or else the dash if there is one."""

    key: str | int
    start: int
    head: int
    value: Span


def spans_of(text: str) -> Span:
    """The text is one that `read_document` has accepted, so its nesting is bounded."""
    events = yaml.parse(text, _LOADER)
    return _span(text, next(event for event in events if isinstance(event, yaml.NodeEvent)), events)


def _span(text: str, event: Any, events: Iterator[Any]) -> Span:
    start = event.start_mark.index
    if type(event) in (yaml.ScalarEvent, yaml.AliasEvent):
        return Span(start, start + len(text[start : event.end_mark.index].rstrip(" \r\n")))
    span = Span(start, start, bool(event.flow_style))
    while type(inner := next(events)) not in (yaml.MappingEndEvent, yaml.SequenceEndEvent):
        first = _span(text, inner, events)
        if isinstance(event, yaml.MappingStartEvent):
            key = getattr(inner, "value", "")
            span.entries.append(Entry(key, first.start, first.end, _span(text, next(events), events)))
        else:
            dash = first.start if span.inline else text.rfind("-", 0, first.start)
            span.entries.append(Entry(len(span.entries), dash, dash + (not span.inline), first))
    span.end = inner.end_mark.index if span.inline else span.entries[-1].value.end
    return span
