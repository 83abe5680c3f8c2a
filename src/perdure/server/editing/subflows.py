"""How a flow names the project's other flows."""

from collections.abc import Iterator
from pathlib import Path

from perdure.config import Config
from perdure.core.flow import Flow
from perdure.flows.document import Place
from perdure.flows.loader import FOLDER, SUFFIXES, find_file, walk_nodes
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
