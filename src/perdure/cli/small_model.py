"""Starts the small local model ahead of a run that will ask for it."""

from collections.abc import Iterator, Mapping
from functools import cache

from perdure.cli.output import note
from perdure.cli.screen import Screen
from perdure.config import Config
from perdure.core.flow import Program
from perdure.core.node import Node
from perdure.nodes.prompting import Prompting
from perdure.providers.endpoints import LOCAL_MODEL, has_default_model
from perdure.stack import Stack
from perdure.starter.connection import temporal_settings

CAVEAT = (
    "No model is configured, so a small local one answers (SmolLM2, 360M). It is weak. For a better one, set "
    "OPENAI_API_KEY, or OPENAI_BASE_URL and PERDURE_MODEL."
)


def _nodes(nodes: Mapping[str, Node]) -> Iterator[Node]:
    for node in nodes.values():
        yield node
        yield from _nodes(node.body())


def needs_small_model(program: Program, config: Config) -> bool:
    named = {
        node.model or flow.defaults.model
        for flow in program.flows.values()
        for node in _nodes(flow.nodes)
        if isinstance(node, Prompting)
    }
    return not has_default_model(config) and bool((named - config.models.keys()) & {None, "default", LOCAL_MODEL})


def prepare_model(program: Program, config: Config) -> None:
    """With an external Temporal, the workers' own settings decide."""
    if needs_small_model(program, config) and "target_host" not in temporal_settings():
        _start()


@cache
def _start() -> None:
    Stack(notice=note).model()
    Screen.for_progress().prose(CAVEAT, "dim")
