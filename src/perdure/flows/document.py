"""Reading YAML 1.2 into plain data, with the line of every key.

The parser's events are read one by one, so a limit is met before anything deep or huge is built.
"""

import math
import re
from dataclasses import dataclass, field
from typing import Any

import yaml

from perdure.errors import FlowError, Problem

MAX_FILE_BYTES = 4 * 2**20
MAX_NESTING = 64
MAX_VALUES = 200_000
MAX_CHARACTERS = 4 * MAX_FILE_BYTES

Place = tuple[str | int, ...]

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_WORDS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
# Unlike the core schema, a leading zero keeps digits as text: 007 is an id far more often than it is 7.
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,200})|0o[0-7]{1,20}|0x[0-9a-fA-F]{1,16}")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|(0|[1-9][0-9]{0,200})(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_TOO_DEEP = f"This is nested more than {MAX_NESTING} deep."
_QUOTE_IT = 'Quote it: "{{ ... }}".'
_HINTS = (
    (r"^```", "Remove the Markdown fence."),
    (r"^ *\t", "Indent with spaces, not tabs."),
    (r"^ *[\u00a0\u3000]|:[\u00a0\u3000]", "Replace the no-break or wide space with a plain one."),
    (r"[:,\[-] *[“”‘’„]", "Use straight quotes, not curly ones."),
    (r"^[^\"']*\{[{%]", "Put the whole value in quotes, since it holds {{ or {%."),
    (r"[\]}]\?", 'Quote an optional list, as in "[string]?", or put the ? after the field\'s name.'),
    (r"^[^\"'{]*: [^\"'{]*: ", "Put the value in quotes, since it holds a colon."),
    (r"^\s*[\w-]+[:：][^\s]", "Write a plain colon and a space after the key."),
)


@dataclass
class Document:
    """`spelling` has the text of each scalar that became a number or a boolean.

    `blocks` are the `|` scalars, and `folded` the `>` ones.
    """

    file: str
    data: Any = None
    lines: dict[Place, int] = field(default_factory=dict)
    spelling: dict[Place, str] = field(default_factory=dict)
    blocks: set[Place] = field(default_factory=set)
    folded: set[Place] = field(default_factory=set)
    problems: list[Problem] = field(default_factory=list)
    spoilt: list[Place] = field(default_factory=list)

    def line(self, place: Place, within: int | None = None) -> int | None:
        """The line of a place, or of the nearest one above it. `within` counts lines inside its text."""
        if within and place in self.blocks:
            return self.lines[place] + within
        return next((self.lines[place[:end]] for end in range(len(place), -1, -1) if place[:end] in self.lines), None)

    def report(self, place: Place, code: str, message: str, fix: str | None = None, within: int | None = None) -> None:
        """Problems inside a node begin with its name."""
        names: list[str] = []
        while place[2 * len(names) : 2 * len(names) + 1] == ("nodes",) and len(place) > 2 * len(names) + 1:
            names.append(str(place[2 * len(names) + 1])[:100])
        node = "/".join(names) or None
        message = f"{node}: {message}" if node else message
        self.problems.append(Problem(code, message, self.file, self.line(place, within), node, fix or None))


def read_document(text: str, file: str) -> Document:
    """Raises FlowError where reading can't go on. Lesser mistakes are left in `problems`."""
    if len(text) > MAX_FILE_BYTES:
        raise too_large(file)
    text = text.removeprefix("\ufeff")
    try:
        return _Reader(text, file).read()
    except yaml.MarkedYAMLError as error:
        marks = [mark.line for mark in (error.problem_mark, error.context_mark) if mark]
        if "nesting depth" in (error.problem or ""):
            # The parser looks ahead, so it can meet its own limit before we meet ours.
            raise FlowError([Problem("too_deep", _TOO_DEEP, file, marks[0] + 1, fix="Flatten it.")]) from None
        lines = re.split(r"\r\n|\r|\n", text)
        # A missing space after a key is noticed only on the next line.
        suspects = [*marks, *(max(at - 1, 0) for at in marks if "mapping values" in (error.problem or ""))]
        hints = (
            (at, fix) for at in suspects if at < len(lines) for sign, fix in _HINTS if re.search(sign, lines[at][:500])
        )
        unclosed = "quoted scalar" in (error.context or "") or "simple key" in (error.context or "")
        at, fix = next(hints, (marks[-unclosed], "Check the indentation, quotes and brackets here."))
        cause = " ".join(filter(None, (error.problem, error.context)))
        raise FlowError([Problem("yaml", f"This is not valid YAML: {cause}.", file, at + 1, fix=fix)]) from None
    except yaml.YAMLError, UnicodeError:
        odd = yaml.reader.Reader.NON_PRINTABLE.search(text)
        at = text.count("\n", 0, odd.start()) if odd else 0
        message = f"The file holds the control character {odd[0]!a}." if odd else "This is not valid YAML."
        raise FlowError([Problem("yaml", message, file, at + 1, fix="Remove it, and save as UTF-8.")]) from None


def too_large(file: str) -> FlowError:
    message = f"The file is larger than the limit of {MAX_FILE_BYTES // 2**20} MiB."
    return FlowError([Problem("too_large", message, file, fix="Pass large data as an input.")])


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


class _Reader:
    def __init__(self, text: str, file: str) -> None:
        self.parser = _LOADER(text)
        self.document = Document(file)
        self.anchors: dict[str, tuple[Any, int, int, int]] = {}
        self.values = self.characters = self.deepest = 0

    def read(self) -> Document:
        found = False
        while event := self.next():
            if isinstance(event, yaml.DocumentStartEvent):
                first = self.next()
                if isinstance(first, yaml.ScalarEvent) and not first.value:
                    continue
                if found:
                    raise self.refuse("yaml", "A second document starts here.", event, "Keep one flow in a file.")
                found = True
                self.document.lines[()] = _line(first)
                self.document.data = self.value(first, ())
        if not found:
            fix = "A flow needs a 'name' and 'nodes'."
            raise FlowError([Problem("empty", "The file is empty.", self.document.file, 1, fix=fix)])
        return self.document

    def next(self) -> Any:
        return self.parser.get_event()

    def refuse(self, code: str, message: str, event: Any, fix: str) -> FlowError:
        self.note(code, message, event, fix)
        return FlowError(self.document.problems)

    def note(self, code: str, message: str, event: Any, fix: str) -> None:
        self.document.problems.append(Problem(code, message, self.document.file, _line(event), fix=fix))

    def count(self, event: Any, values: int, characters: int, depth: int) -> None:
        self.values += values
        self.characters += characters
        self.deepest = max(self.deepest, depth)
        if depth > MAX_NESTING:
            raise self.refuse("too_deep", _TOO_DEEP, event, "Flatten it.")
        if self.values > MAX_VALUES or self.characters > MAX_CHARACTERS:
            limit = f"{MAX_VALUES:,} values or {MAX_CHARACTERS:,} characters"
            message = f"With its aliases written out, the file passes the limit of {limit}."
            raise self.refuse("too_large", message, event, "Pass large data as an input.")

    def value(self, event: Any, place: Place) -> Any:
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                fix = "Define it above with &, or quote text that starts with *."
                raise self.refuse("yaml", f"The alias *{event.anchor} names nothing that is complete.", event, fix)
            value, values, characters, height = self.anchors[event.anchor]
            self.count(event, values, characters, len(place) + height)
            return value
        if event.tag not in (None, "!", "tag:yaml.org,2002:str"):
            tag = event.tag.replace("tag:yaml.org,2002:", "!!")
            self.note("yaml", f"The tag {tag} is not supported.", event, "Remove it, or quote the text.")
        values, characters, deepest, self.deepest = self.values, self.characters, self.deepest, 0
        self.count(event, 1, len(getattr(event, "value", "")), len(place))
        if isinstance(event, yaml.ScalarEvent):
            value = self.scalar(event, place)
        elif isinstance(event, yaml.MappingStartEvent):
            value = self.mapping(place)
        else:
            value = []
            while not isinstance(item := self.next(), yaml.SequenceEndEvent):
                self.document.lines[(*place, len(value))] = _line(item)
                value.append(self.value(item, (*place, len(value))))
        if event.anchor:
            height = self.deepest - len(place)
            self.anchors[event.anchor] = (value, self.values - values, self.characters - characters, height)
        self.deepest = max(self.deepest, deepest)
        return value

    def scalar(self, event: Any, place: Place) -> Any:
        text: str = event.value
        if event.style or event.tag:
            if event.style == "|":
                self.document.blocks.add(place)
            elif event.style == ">":
                self.document.folded.add(place)
            return text
        value: Any = text
        if text in _WORDS:
            value = _WORDS[text]
        elif _INTEGER.fullmatch(text):
            value = int(text, 0)
        elif _FLOAT.fullmatch(text) and math.isfinite(float(text)):
            value = float(text)
        elif text[0] in "“„‘" and text[-1] in "”“’" and "{{" in text:
            fix = "Use straight quotes. To keep the curly ones, put straight ones around them."
            self.note("yaml", "Curly quotes don't quote: they would become part of the text.", event, fix)
        if value is not None and value is not text:
            self.document.spelling[place] = text
        return value

    def mapping(self, place: Place) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        while type(event := self.next()) is not yaml.MappingEndEvent:
            if not isinstance(event, yaml.ScalarEvent):
                if isinstance(event, yaml.MappingStartEvent):
                    self.note("yaml", "Without quotes, YAML reads {{ ... }} as a mapping.", event, _QUOTE_IT)
                else:
                    self.note("yaml", "A key must be text.", event, "Quote it.")
                self.document.spoilt.append(place)
                self.value(event, (*place, ""))
                self.value(self.next(), (*place, ""))
                continue
            key, below = event.value, (*place, event.value)
            self.count(event, 0, len(key), 0)
            if not event.style and key != key.strip():
                message = "A no-break or wide space stands beside this key."
                raise self.refuse("yaml", message, event, "Replace it with a plain space.")
            if key in own:
                message = f"The key '{key[:60]}' is given twice, first on line {self.document.line(below)}."
                self.note("duplicate_key", message, event, "Rename or remove one.")
                self.value(self.next(), (*below, ""))
                continue
            self.document.lines[below] = _line(event)
            value = self.value(self.next(), below)
            if key != "<<" or event.style:
                own[key] = value
                continue
            for source in value if isinstance(value, list) else [value]:
                if not isinstance(source, dict):
                    raise self.refuse("yaml", "'<<' merges mappings only.", event, "Give it an alias of a mapping.")
                merged.update({name: part for name, part in source.items() if name not in merged})
        return merged | own
