"""What a draft may not name, though a file that is written by hand may. Whoever writes that has the machine anyway."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from yarl import URL

from perdure.config import FILE_NAME, Config
from perdure.core.flow import Flow, Program
from perdure.core.node import Settings
from perdure.core.urls import written_origin
from perdure.errors import FlowError, PerdureError, Problem, suggest
from perdure.flows import parse_flow
from perdure.flows.document import Document, Place, read_document
from perdure.flows.loader import FOLDER
from perdure.flows.shape import build_flow
from perdure.server.editing import files, subflows
from perdure.tools.hosts import host_matches


def guard(config: Config, file: str, text: str) -> None:
    """Before a draft is saved."""
    if problems := [problem for found in _refused(config, file, text) for problem in found]:
        raise FlowError(problems)


def program_of(config: Config, file: str, text: str) -> Program:
    """The only way from a draft to the loader. Raises FlowError with every problem."""
    flows, hosts = _refused(config, file, text)
    if flows:
        raise FlowError(flows + hosts)
    try:
        program = parse_flow(text, file, config)
    except FlowError as error:
        raise FlowError(error.problems + hosts) from None
    if hosts:
        raise FlowError(hosts)
    return program


def _refused(config: Config, file: str, text: str) -> tuple[list[Problem], list[Problem]]:
    """What the saved file names is not refused: it can't have been put there from the canvas."""
    files.path_of(config, file)
    try:
        flow, _ = build_flow(document := read_document(text, file))
    except FlowError:
        return [], []
    flows, hosts = Document(file, lines=document.lines), Document(file, lines=document.lines)
    strange_flows, strange_hosts = list(_strange_flows(config, file, flow)), list(_strange_hosts(config, flow, ()))
    saved = _saved(config, file) if strange_flows or strange_hosts else None
    known_flows = {written for _, written in subflows.named_in(saved)} if saved else set()
    known_hosts = {origin for _, origin in _strange_hosts(config, saved, ())}
    for place, written in strange_flows:
        if written not in known_flows:
            # The same is said whether or not there is such a file.
            fix = suggest(written[:200], map(subflows.short_name, files.listed(config)))
            flows.report(place, "unknown_flow", f"There is no flow '{written[:200]}' in {FOLDER}/.", fix)
    for place, origin in strange_hosts:
        if origin not in known_hosts:
            fix = f"Add its host to allow_hosts under [http] in {FILE_NAME}, and start the server again."
            hosts.report(place, "forbidden_host", f"The canvas can't send requests to {origin[:200]}.", fix)
    return flows.problems, hosts.problems


def _saved(config: Config, file: str) -> Flow | None:
    with suppress(PerdureError):
        return build_flow(read_document(files.read(config, file).text, file))[0]
    return None


def _strange_flows(config: Config, file: str, flow: Flow) -> Iterator[tuple[Place, str]]:
    """The checker would read any file that is named as a sub-flow, and quote from it."""
    return ((at, name) for at, name in subflows.named_in(flow) if subflows.flow_named(config, file, name) is None)


def _strange_hosts(config: Config, part: Any, place: Place) -> Iterator[tuple[Place, str]]:
    """A worker reaches services that trust whoever reaches them. A host that data chooses is checked by the run."""
    if isinstance(part, Settings):
        url, secret = getattr(part, "url", None), config.secrets.get(getattr(part, "secret", None) or "")
        origin = written_origin(url.strip()) if url else None
        if origin and not _matches(origin, [*config.http.allow_hosts, *(secret.hosts if secret else ())]):
            yield (*place, "url"), origin
        part = {"nodes" if name == "inner" else name: value for name, value in part}
    if isinstance(part, dict | list):
        for key, inner in part.items() if isinstance(part, dict) else enumerate(part):
            yield from _strange_hosts(config, inner, (*place, key))


def _matches(origin: str, patterns: list[str]) -> bool:
    try:
        return host_matches(URL(origin), patterns)
    except ValueError:
        return False
