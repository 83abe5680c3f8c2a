"""From a flow file, or a flow built in Python, to a checked program."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from perdure.config import Config
from perdure.core.flow import Flow, Program
from perdure.core.node import Node
from perdure.errors import FlowError, Problem, suggest
from perdure.flows.document import MAX_FILE_BYTES, Document, Place, read_document, too_large
from perdure.flows.program import check_program
from perdure.flows.shape import build_flow
from perdure.flows.source import Source

MAX_NODES = 2000
MAX_FLOWS = 200
FOLDER = "workflows"
CASES = ".cases"
"""Ends the name of a folder of test cases."""
SUFFIXES = (".yaml", ".yml")


@dataclass(frozen=True)
class _Loaded:
    # Holding a Python flow keeps its id, which is its key, from being used again.
    origin: Path | Flow
    config: Config
    contents: dict[Path, bytes]
    program: Program


@lru_cache(maxsize=256)
def _memory(key: Path | int) -> list[_Loaded]:
    return []


def load_flow(source: str | Path | Flow, config: Config) -> Program:
    """Read a flow and its sub-flows. Raises FlowError with every problem that they have."""
    origin = source if isinstance(source, Flow) else _find_first(os.fspath(source), config)
    memory = _memory(id(origin) if isinstance(origin, Flow) else origin)
    for last in memory:
        # Contents, not times: two saves can fall within one tick of the file system's clock.
        if last.config == config and all(_unchanged(path, content) for path, content in last.contents.items()):
            return last.program
    loader = _Loader(config)
    program = loader.load(origin)
    memory[:] = [_Loaded(origin, config, loader.contents, program)]
    return program


def parse_flow(text: str, file: str | Path, config: Config) -> Program:
    """As `load_flow`, for text that is not saved yet. A relative `file` counts from the project's folder."""
    path = (config.root / file).resolve()
    return _Loader(config, {path: (text, os.fspath(file))}).load(path)


def _content(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(min(os.fstat(file.fileno()).st_size, MAX_FILE_BYTES) + 1)


def _unchanged(path: Path, content: bytes) -> bool:
    try:
        return _content(path) == content
    except OSError:
        return False


def _candidates(written: str, folder: Path, config: Config) -> Iterator[Path]:
    yield folder / written
    for place in (folder, config.root / FOLDER):
        yield from (place / f"{written}{suffix}" for suffix in SUFFIXES)
    yield config.root / FOLDER / written
    yield config.root / written


def find_file(written: str, folder: Path, config: Config) -> Path | None:
    return next((path.resolve() for path in _candidates(written, folder, config) if os.path.isfile(path)), None)  # noqa: PTH113


def _nearby(written: str, folder: Path, config: Config) -> str:
    asked = Path(written)
    places = [place for place in (folder / asked.parent, config.root / FOLDER) if os.path.isdir(place)]  # noqa: PTH112
    files = sorted({file for place in places for suffix in SUFFIXES for file in place.glob(f"*{suffix}")})
    return suggest(asked.stem, dict.fromkeys(file.stem for file in files))


def _find_first(written: str, config: Config) -> Path:
    # A bare name means the project's flow, whatever else of that name lies in the current folder.
    bare = not written.endswith(SUFFIXES) and Path(written).name == written
    for folder in (config.root / FOLDER, Path.cwd()) if bare else (Path.cwd(),):
        if found := find_file(written, folder, config):
            return found
    fix = _nearby(written, Path.cwd(), config) or f"Give a YAML file, or the name of one in {FOLDER}/."
    raise FlowError([Problem("unknown_flow", "There is no such flow file.", written, fix=fix)])


def walk_nodes(nodes: Mapping[str, Node], place: Place = ()) -> Iterator[tuple[Place, Node]]:
    for name, node in nodes.items():
        yield (*place, "nodes", name), node
        yield from walk_nodes(node.body(), (*place, "nodes", name))


class _Loader:
    def __init__(self, config: Config, unsaved: dict[Path, tuple[str, str]] | None = None) -> None:
        self.config = config
        self.unsaved = unsaved or {}
        self.contents: dict[Path, bytes] = {}
        self.sources: dict[Path, Source | None] = {}
        self.problems: list[Problem] = []

    def load(self, origin: Path | Flow) -> Program:
        first = self.adopt(origin) if isinstance(origin, Flow) else self.read(origin)
        sources = [first] if first else []
        # A flow that lies outside the project brings its own folder along.
        homes = (self.config.root.resolve(), *(source.folder for source in sources))
        for source in sources:
            for place, node in walk_nodes(source.flow.nodes):
                for setting, written in node.subflows():
                    linked = self.link(source, (*place, *setting), written, homes)
                    if linked:
                        source.links[written] = linked
                        sources += [linked] * (linked not in sources)
        if first:
            check_program(first, self.config)
        problems = [*(problem for source in sources for problem in source.problems()), *self.problems]
        if problems:
            raise FlowError(problems)
        return _program(sources)

    def link(self, source: Source, place: Place, written: str, homes: tuple[Path, ...]) -> Source | None:
        beside = (source.folder / written, *(source.folder / f"{written}{suffix}" for suffix in SUFFIXES))
        path = next((path for path in beside if path in self.unsaved), None)
        path = path or find_file(written, source.folder, self.config)
        if path is None:
            fix = _nearby(written, source.folder, self.config)
            source.report(place, "unknown_flow", f"There is no flow file '{written}'.", fix)
        elif not any(path.is_relative_to(home) for home in homes):
            source.report(place, "outside_project", f"'{written}' is outside the project.", "Move it inside.")
        elif path in self.sources:
            return self.sources[path]
        elif len(self.sources) >= MAX_FLOWS:
            source.report(place, "too_large", f"A flow can reach at most {MAX_FLOWS} flows.")
        else:
            return self.read(path)
        return None

    def adopt(self, flow: Flow) -> Source:
        file = f"flow '{flow.name}'"
        _count(flow, Document(file))
        try:
            # Checked as a worker will see it: dates become text, and tuples lists.
            stored = Flow.model_validate_json(flow.model_dump_json(exclude_unset=True))
        except ValueError as error:
            message = f"The flow can't be stored as JSON: {str(error)[:300]}"
            raise FlowError([Problem("not_json", message, file, fix="Use text, numbers, lists and dicts.")]) from None
        return Source(stored, Document(file), self.config.root.resolve())

    def read(self, path: Path) -> Source | None:
        self.sources[path] = None
        try:
            document = read_document(*(self.unsaved.get(path) or self.text(path)))
            flow, unsure = build_flow(document)
            _count(flow, document)
        except FlowError as error:
            self.problems += error.problems
        else:
            self.sources[path] = Source(flow, document, path.parent, unsure)
        return self.sources[path]

    def text(self, path: Path) -> tuple[str, str]:
        here = Path.cwd()
        file = str(path.relative_to(here) if path.is_relative_to(here) else path)
        try:
            content = self.contents[path] = _content(path)
            if len(content) > MAX_FILE_BYTES:
                raise too_large(file)
            return content.decode(), file
        except OSError as error:
            raise FlowError([Problem("unreadable", f"The file can't be read: {error.strerror}.", file)]) from None
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise FlowError([Problem("yaml", "The file is not UTF-8.", file, line, fix="Save it as UTF-8.")]) from None


def _count(flow: Flow, document: Document) -> None:
    if (count := sum(1 for _ in walk_nodes(flow.nodes))) > MAX_NODES:
        message = f"The flow has {count:,} nodes; the limit is {MAX_NODES:,}."
        fix = "Split it into sub-flows, or repeat with a map."
        raise FlowError([Problem("too_large", message, document.file, document.line(("nodes",)), fix=fix)])


def _program(sources: list[Source]) -> Program:
    keys: dict[Source, str] = {}
    for source in sources:
        names = (source.flow.name + (f"-{number}" if number > 1 else "") for number in range(1, len(sources) + 1))
        keys[source] = next(name for name in names if name not in keys.values())
    links = {key: {written: keys[to] for written, to in s.links.items()} for s, key in keys.items() if s.links}
    flows = {key: source.flow for source, key in keys.items()}
    data_types = {key: source.data_types for source, key in keys.items() if source.data_types}
    return Program(root=keys[sources[0]], flows=flows, links=links, data_types=data_types)
