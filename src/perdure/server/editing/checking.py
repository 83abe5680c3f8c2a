"""A draft as the canvas shows it: its data, its drawing, and each of the checker's problems on its node."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from perdure.config import Config
from perdure.errors import FlowError, Problem
from perdure.flows.document import Document, Place, read_document
from perdure.secrets import Redactor
from perdure.server.editing.guards import program_of
from perdure.server.editing.sketch import drawing_of, nodes_in, sketch
from perdure.server.routes.graphs import Drawing


class Placed(BaseModel):
    """`node` is the names of the nodes that it is in; none for the flow itself. `setting` is a key of that."""

    code: str
    message: str
    fix: str | None
    line: int | None
    node: list[str]
    setting: str | None


class Draft(BaseModel):
    """While the text can't be read as a flow, there is no `data` or `drawing`."""

    text: str
    problems: list[Placed]
    data: dict[str, Any] | None = None
    drawing: Drawing | None = None
    inputs: dict[str, Any] | None = Field(None, description="A JSON Schema.")


def problems_of(config: Config, file: str, text: str) -> list[Problem]:
    try:
        program_of(config, file, text)
    except FlowError as error:
        return error.problems
    return []


def check(config: Config, file: str, text: str, redactor: Redactor) -> Draft:
    problems = problems_of(config, file, text)
    try:
        flow = sketch(document := read_document(text, file))
    except FlowError:
        return Draft(text=text, problems=[_placed(problem, Document(file), redactor) for problem in problems])
    placed = [_placed(problem, document, redactor) for problem in problems]
    drawing = drawing_of(flow, document.data)
    return Draft(text=text, problems=placed, data=document.data, drawing=drawing, inputs=flow.input_schema)


def _placed(problem: Problem, document: Document, redactor: Redactor) -> Placed:
    message, fix = redactor.text(problem.message), problem.fix and redactor.text(problem.fix)
    if problem.file != document.file:
        message = f"In {Path(problem.file).name}, line {problem.line}: {message}"
        return Placed(code=problem.code, message=message, fix=fix, line=None, node=[], setting=None)
    node = problem.node.split("/") if problem.node else []
    return Placed(
        code=problem.code,
        message=message.removeprefix(f"{problem.node}: "),
        fix=fix,
        line=problem.line,
        node=node,
        setting=_setting(document, node, problem.line or 0),
    )


def _setting(document: Document, node: list[str], line: int) -> str | None:
    """The last key that begins at or above the line. Keys that share a line can't be told apart."""
    place: Place = ()
    holder = document.data
    for name in node:
        place, holder = (*place, "nodes", name), nodes_in(holder).get(name)
    starts = {key: document.lines.get((*place, key), 0) for key in (holder if isinstance(holder, dict) else ())}
    nearest = max((start for start in starts.values() if document.lines.get(place, 0) < start <= line), default=None)
    found = [key for key, start in starts.items() if start == nearest]
    return found[0] if len(found) == 1 else None
