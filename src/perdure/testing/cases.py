"""A case: inputs, what the world answers, and what should come of it. Each is a YAML file beside its flow."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import BeforeValidator, Field, ValidationError

from perdure.config import Config, Section
from perdure.core.durations import Duration
from perdure.core.node import Condition, Names, OneOrMore
from perdure.core.usage import Usage
from perdure.errors import FlowError, InvalidError, Problem, suggest
from perdure.flows.document import MAX_FILE_BYTES, read_document
from perdure.flows.loader import CASES, FOLDER, SUFFIXES


def _short(key: str) -> BeforeValidator:
    return BeforeValidator(lambda written: {key: written} if isinstance(written, str) else written)


class Decision(Section):
    """With no `by`, it is made by someone who may. `expired` lets the request's time run out."""

    decision: str
    by: str | None = None
    comment: str | None = None
    data: Any = None


class Trouble(Section):
    message: str
    code: str = "scripted"
    raw: str | None = None


class Event(Section):
    name: str
    data: Any = None
    after: Duration = 0


class ToolUse(Section):
    """Of `args`, only those that are named are compared."""

    tool: str
    args: dict[str, Any] = {}


class Turn(Section):
    user: str
    assistant: str = ""


class Earlier(Section):
    summary: str = ""
    turns: list[Turn] = []


class About(Section):
    id: str = "test"
    started_at: str = "2030-01-01T00:00:00Z"
    scheduled_at: str | None = None
    session: str | None = None
    user: str | None = None
    history: Earlier | None = None


class Expect(Section):
    status: Literal["completed", "waiting", "failed"] | None = None
    error: str | None = None
    path: Names = []
    skipped: Names = []
    calls: list[Annotated[ToolUse, _short("tool")]] | None = None
    outputs: dict[str, Any] = {}
    max_cost: float | None = Field(None, ge=0)
    max_tokens: int | None = Field(None, ge=0)
    max_model_calls: int | None = Field(None, ge=0)
    that: Annotated[list[Condition], OneOrMore] = []
    judge: Names = []


class Case(Section):
    """The keys of `replies`, `failures`, `turns` and `decisions` are ids, in which `*` stands for any part."""

    description: str | None = None
    inputs: dict[str, Any] = {}
    run: About = About()
    node: str | None = None
    given: dict[str, Any] = {}
    replies: dict[str, Any] = {}
    turns: dict[str, list[Any]] = {}
    tools: dict[str, Any] = {}
    failures: dict[str, Annotated[Trouble, _short("message")]] = {}
    decisions: dict[str, Annotated[list[Annotated[Decision, _short("decision")]], OneOrMore]] = {}
    events: list[Event] = []
    expect: Expect = Expect()
    usage: dict[str, Usage] = {}
    requests: dict[str, Any] = {}
    """What each call asked when its reply was recorded."""


def parse_case(text: str, file: str) -> Case:
    document = read_document(text, file)
    try:
        case = Case.model_validate(document.data)
    except ValidationError as error:
        for found in error.errors():
            place, cause = tuple(found["loc"]), found["msg"].removeprefix("Value error, ")
            message = f"{'.'.join(map(str, place))}: {cause}" if place else cause
            document.problems.append(Problem("bad_case", message, file, document.line(place)))
    if document.problems:
        raise FlowError(document.problems)
    return case


def read_case(path: Path) -> Case:
    try:
        return parse_case(path.read_text("utf-8"), str(path))
    except (OSError, UnicodeDecodeError) as error:
        raise InvalidError("bad_case", f"{path} can't be read: {error}") from None


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        # PyYAML writes YAML 1.1, where 1e3 and 0o7 are text and need no quotes.
        style = "|" if "\n" in data else '"' if re.match(r"[-+.]?\d", data) else None
        return self.represent_scalar(
            "tag:yaml.org,2002:str", data, '"' if re.search("[\x85\u2028\u2029]", data) else style
        )


_Dumper.add_representer(str, _Dumper.represent_str)


def write_case(path: Path, case: Case) -> None:
    written = case.model_dump(mode="json", exclude_defaults=True)
    text = yaml.dump(written, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120)
    if len(text) > MAX_FILE_BYTES:
        raise InvalidError(
            "too_large", f"The case would be over {MAX_FILE_BYTES // 2**20} MiB. Keep an export instead."
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8")


def flow_file(written: str | Path, config: Config) -> Path:
    folder = config.root / FOLDER
    for path in (Path(written), *(folder / f"{written}{suffix}" for suffix in SUFFIXES)):
        if path.suffix in SUFFIXES and path.is_file():
            return path
    known = [path.stem for suffix in SUFFIXES for path in folder.glob(f"*{suffix}")]
    raise InvalidError("unknown_flow", f"There is no flow or case '{written}'. {suggest(str(written), known)}".strip())


def flow_of(case: Path, config: Config) -> Path:
    files = [case.parent.with_suffix(suffix) for suffix in SUFFIXES]
    return flow_file(next((file for file in files if file.is_file()), files[0]), config)


def find_cases(config: Config, targets: Sequence[str | Path] = ()) -> list[Path]:
    """The cases of these flows, folders or case files; with none, those of the whole project."""

    def within(folder: Path) -> Iterator[Path]:
        return (path for path in sorted(folder.rglob("*")) if path.suffix in SUFFIXES and path.parent.suffix == CASES)

    found: list[Path] = [] if targets else list(within(config.root / FOLDER))
    for target in targets:
        if Path(target).is_dir() and (inside := list(within(Path(target)))):
            found += inside
        elif (file := flow_file(target, config)).resolve().parent.suffix == CASES:
            found.append(file.resolve())
        else:
            found += within(file.with_suffix(CASES))
    here, paths = Path.cwd(), dict.fromkeys(path.resolve() for path in found)
    return [path.relative_to(here) if path.parent.parent.is_relative_to(here) else path for path in paths]
