"""Keeps a draft from naming, as a sub-flow, a file that is no flow. The checker would read it, and quote from it."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from perdure.config import Config
from perdure.core.flow import Flow, Program
from perdure.errors import FlowError, PerdureError, Problem, suggest
from perdure.flows import parse_flow
from perdure.flows.document import Document, Place, read_document
from perdure.flows.loader import FOLDER, SUFFIXES, find_file, walk_nodes
from perdure.flows.shape import build_flow
from perdure.server.editing import files


def named_in(flow: Flow) -> Iterator[tuple[Place, str]]:
    for place, node in walk_nodes(flow.nodes):
        yield from (((*place, *setting), written) for setting, written in node.subflows())


def short_name(file: str) -> str:
    """What any flow can call this one."""
    return file.removeprefix(f"{FOLDER}/").rpartition(".")[0]


def flow_named(config: Config, file: str, written: str) -> Path | None:
    """The flow file that this means, where the loader would find it; None if it means anything else."""
    own = files.path_of(config, file)
    if written in (own.name, own.stem):
        found = own if not (own.parent / own.stem).is_file() else None
        return found if not any(own.with_suffix(s).is_file() for s in SUFFIXES if s != own.suffix) else None
    found = find_file(written, own.parent, config)
    return found if found and files.is_flow_file(config, found) else None


def refused(config: Config, file: str, text: str) -> list[Problem]:
    """The same is said whether or not such a file exists. What the saved file names already was not put there here."""
    try:
        document = read_document(text, file)
        named = list(named_in(build_flow(document)[0]))
    except FlowError:
        return []
    report = Document(file, lines=document.lines)
    if strange := [(place, written) for place, written in named if flow_named(config, file, written) is None]:
        saved, known = _saved_names(config, file), [short_name(other) for other in files.listed(config)]
        for place, written in (pair for pair in strange if pair[1] not in saved):
            message = f"There is no flow '{written[:200]}' in {FOLDER}/."
            report.report(place, "unknown_flow", message, suggest(written[:200], known))
    return report.problems


def _saved_names(config: Config, file: str) -> set[str]:
    with suppress(PerdureError):
        return {written for _, written in named_in(build_flow(read_document(files.read(config, file).text, file))[0])}
    return set()


def guard(config: Config, file: str, text: str) -> None:
    files.path_of(config, file)
    if problems := refused(config, file, text):
        raise FlowError(problems)


def program_of(config: Config, file: str, text: str) -> Program:
    """The only way from a draft to the loader. Raises FlowError with every problem."""
    guard(config, file, text)
    return parse_flow(text, file, config)
