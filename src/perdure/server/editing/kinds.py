"""What the canvas knows of a node kind. All of it is read from the kind's model, so a new kind needs nothing here."""

import sys
from functools import cache
from typing import Any, Literal, get_args

from pydantic import BaseModel

from perdure.core.expressions import as_condition
from perdure.core.node import KINDS, Node
from perdure.core.types import TypeSpec
from perdure.flows.schema import flow_schema

Role = Literal["template", "condition", "type"]

_SAMPLES: dict[str, Any] = {
    "cases": {"first": True},
    "labels": {"first": None, "second": None},
    "nodes": {},
}
"""What a new node starts with. Without them it would have no exits to connect, or no body to drop nodes in."""


class Kind(BaseModel):
    """`settings` is a JSON Schema. `roles` says which settings hold expressions, conditions or types."""

    type: str
    about: str
    settings: dict[str, Any]
    roles: dict[str, Role]


def model_of(written: Any) -> type[Node] | None:
    kind = written.get("type") if isinstance(written, dict) else None
    return KINDS.get(kind) if isinstance(kind, str) else None


def body_outputs(model: type[Node] | None) -> tuple[str, ...]:
    """The settings that read the node's body, and not what stands before the node. Empty if it has no body."""
    return ("result", "until") if model and "nodes" in model.model_fields else ()


def new_node(kind: str) -> dict[str, Any]:
    return {"type": kind} | {key: part for key, part in _SAMPLES.items() if key in KINDS[kind].model_fields}


@cache
def roles_of(model: type[Node]) -> dict[str, Role]:
    roles: dict[str, Role] = {}
    for name, field in model.model_fields.items():
        validators = _validators([field.annotation, *field.metadata])
        if as_condition in validators:
            roles[field.alias or name] = "condition"
        elif validators & _validators([TypeSpec]):
            roles[field.alias or name] = "type"
        elif name in (*model.TEMPLATES, *body_outputs(model), "fallback"):
            roles[field.alias or name] = "template"
    return roles


def _validators(annotations: Any) -> set[Any]:
    own = {part.func for part in annotations if hasattr(part, "func")}
    return own.union(*(_validators(get_args(part)) for part in annotations))


@cache
def schemas() -> dict[str, Any]:
    """The schema of the flow, under `Flow`, and of each kind, with references written out."""
    whole = flow_schema()
    definitions = {**whole.pop("$defs"), "Node": {}}

    def expanded(part: Any) -> Any:
        if isinstance(part, dict):
            named = definitions[part["$ref"].rpartition("/")[2]] if "$ref" in part else {}
            return {key: expanded(inner) for key, inner in (named | part).items() if key != "$ref"}
        return [expanded(inner) for inner in part] if isinstance(part, list) else part

    return {"Flow": expanded(whole)} | {kind: expanded(definitions[model.__name__]) for kind, model in KINDS.items()}


def all_kinds() -> list[Kind]:
    return [
        Kind(type=k, about=_about(model), settings=schemas()[k], roles=roles_of(model)) for k, model in KINDS.items()
    ]


def _about(model: type[Node]) -> str:
    """A kind's file, or its package, begins "`kind`: what it does"."""
    modules = (sys.modules[model.__module__], sys.modules[model.__module__.rpartition(".")[0] or model.__module__])
    lines = ((module.__doc__ or "").partition("\n")[0] for module in modules)
    about = next((line.partition("`: ")[2] for line in lines if "`: " in line), "")
    return about[:1].upper() + about[1:]
