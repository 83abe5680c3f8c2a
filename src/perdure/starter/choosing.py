"""What `FLOW` means for a new run: a file, a deployed version, its canary, or the fallback of an open incident."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeGuard

from perdure.core.flow import Flow, Program
from perdure.core.values import fingerprint
from perdure.flows import load_flow
from perdure.flows.loader import SUFFIXES
from perdure.starter.connection import Connection
from perdure.store import releases

FlowSource = str | Path | Flow | Program


@dataclass(frozen=True)
class Chosen:
    """`instead_of` is the flow that was asked for, when `program` is its fallback."""

    program: Program
    instead_of: Program | None = None

    @property
    def asked(self) -> Program:
        return self.instead_of or self.program

    def inputs_for(self, program: Program, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """A fallback is not given what only the flow that it stands in for takes."""
        if program.flow.name == self.asked.flow.name:
            return dict(inputs)
        unwanted = self.asked.flow.input_schema["properties"].keys() - program.flow.input_schema["properties"].keys()
        return {name: value for name, value in inputs.items() if name not in unwanted}


def is_name(flow: object) -> TypeGuard[str]:
    return isinstance(flow, str) and flow.isprintable() and not flow.endswith(SUFFIXES) and Path(flow).name == flow


def load(connection: Connection, flow: FlowSource) -> Program:
    return flow if isinstance(flow, Program) else load_flow(flow, connection.config)


async def choose(connection: Connection, flow: FlowSource | Chosen, *, key: str | None = None) -> Chosen:
    """Runs with the same `key` get the same side of a canary. Only a name costs a query."""
    if isinstance(flow, Chosen):
        return flow
    if not is_name(flow):
        return Chosen(load(connection, flow))
    routes = await releases.routes(connection.database, connection.queue, flow)
    key = key or secrets.token_hex(8)
    program = _follow(connection, routes[None], key)
    if (fallback := routes.get(program.flow.name)) is None:
        return Chosen(program)
    return Chosen(_follow(connection, fallback, key), program)


async def current(connection: Connection, flow: FlowSource) -> Program:
    """With no regard to canaries and fallbacks."""
    if not is_name(flow):
        return load(connection, flow)
    return _follow(connection, (await releases.routes(connection.database, connection.queue, flow))[None], None)


def in_canary(version: str, key: str, percent: int) -> bool:
    """Widening keeps those who were in. Each version draws anew, so the same users do not try every one."""
    return int(fingerprint([version, key])[:8], 16) % 100 < percent


def _follow(connection: Connection, route: releases.Route, key: str | None) -> Program:
    if route.current is None:
        return load(connection, route.flow)
    if route.canary is not None and key is not None:
        canary = Program.from_encoded(route.canary)
        if in_canary(canary.version, key, route.percent or 0):
            return canary
    return Program.from_encoded(route.current)
