"""From YAML data to the flow's models, a node at a time, so that one node's mistakes hide no other's."""

import json
import re
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from typing import Any, ClassVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

import perdure.nodes  # noqa: F401  (registers the kinds)
from perdure.core.check import Check
from perdure.core.flow import Flow
from perdure.core.node import KINDS, Node
from perdure.core.plain import as_text
from perdure.core.types import ANY, Schema
from perdure.errors import FlowError, suggest
from perdure.flows.document import Document, Place

_WANTED = {"string": "text", "dict": "a mapping", "model": "a mapping", "list": "a list", "bool": "true or false"}
_WANTED |= {"int": "a whole number", "float": "a number"}
_OTHER_KEYS = {"depends_on": "after", "needs": "after", "next": "after", "when": "if", "condition": "if"}
_OTHER_KEYS |= {"steps": "nodes", "body": "json", "params": "args", "arguments": "args", "retries": "retry"}


class Broken(Node):
    """Stands in for a node that could not be read. `words` are the names that it may refer to."""

    words: frozenset[str] = frozenset()
    inner: dict[str, Any] = {}

    BODY_NAMES: ClassVar[tuple[str, ...]] = tuple(name for kind in KINDS.values() for name in kind.BODY_NAMES)

    def body(self) -> Mapping[str, Node]:
        return self.inner

    def check(self, check: Check) -> Schema:
        if self.inner:
            check.body(dict.fromkeys(self.BODY_NAMES, ANY))
        return ANY


def words_in(written: Any) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", json.dumps(written, ensure_ascii=False, default=str)))


def build_flow(document: Document) -> tuple[Flow, frozenset[str]]:
    """The flow, as far as it can be read, and the top-level keys that could not be."""
    if not isinstance(document.data, dict):
        document.report((), "bad_setting", "A flow is a mapping.", "Begin with 'name:' and 'nodes:'.")
        raise FlowError(document.problems)
    data = _unpadded(document.data, (), document.blocks | document.folded)
    written = {key: part for key, part in data.items() if part is not None or key not in Flow.model_fields}
    nodes = _nodes(document, written, ())
    flow, wrong = _validate(document, Flow, written, (), nodes)
    unsure = {str(place[0]) for place in (*wrong, *document.spoilt) if place}
    if flow is None:
        sound = {key: part for key, part in written.items() if key not in unsure and key != "nodes"}
        if isinstance(inputs := written.get("inputs"), dict) and not any(p == ("inputs",) for p in wrong):
            # One input's wrong type leaves the others worth checking.
            spoilt = {place[1] for place in wrong if place[:1] == ("inputs",)}
            sound["inputs"] = {
                n: "any" if n in spoilt else t for n, t in inputs.items() if n.rstrip("?").isidentifier()
            }
            if len(sound["inputs"]) == len(inputs):
                unsure.discard("inputs")
        unsure |= {near for key in unsure - sound.keys() for near in get_close_matches(key, Flow.model_fields, 1)}
        flow = _validate(Document(""), Flow, {"name": "flow", **sound}, (), nodes or _stand_in())[0]
    if flow is None:
        raise FlowError(document.problems)
    return flow, frozenset(unsure)


def _unpadded(data: Any, place: Place, blocks: set[Place]) -> Any:
    """YAML ends a block with a line break, which would turn a block of one expression into text."""
    if not blocks:
        return data
    if isinstance(data, dict):
        return {key: _unpadded(part, (*place, key), blocks) for key, part in data.items()}
    if isinstance(data, list):
        return [_unpadded(part, (*place, index), blocks) for index, part in enumerate(data)]
    alone = isinstance(data, str) and place in blocks and data.count("{{") == 1
    return bare if alone and (bare := data.strip()).startswith("{{") and bare.endswith("}}") else data


def _stand_in() -> dict[str, Node]:
    return {"_": Broken.model_construct(type="broken")}


def _nodes(document: Document, holder: dict[str, Any], place: Place) -> dict[str, Node]:
    written = holder.get("nodes")
    return (
        {n: _node(document, w, (*place, "nodes", n)) for n, w in written.items()} if isinstance(written, dict) else {}
    )


def _node(document: Document, written: Any, place: Place) -> Node:
    name = str(place[-1])
    if not name.isidentifier() or len(name) > 100:
        fix = "Use up to 100 letters, digits and _, and start with a letter."
        document.report(place, "bad_name", "This name can't be read in an expression.", fix)
    if not isinstance(written, dict):
        document.report(place, "bad_setting", "A node is a mapping.", "Give it a 'type' and its settings, indented.")
        return Broken.model_construct(type="broken", words=words_in(written))
    kind = written.get("type")
    model = KINDS.get(kind) if isinstance(kind, str) else None
    inner = _nodes(document, written, place) if model is None or "nodes" in model.model_fields else {}
    node = None
    if model is not None:
        spelt = {key: _spelt(document, written[key], (*place, key)) for key in model.SPELT if key in written}
        node = _validate(document, model, written | spelt, place, inner)[0]
    elif kind is None:
        document.report(place, "missing_key", "The node has no 'type'.", f"Give one of: {', '.join(KINDS)}.")
    else:
        shown = as_text(kind)[:40]
        document.report((*place, "type"), "unknown_kind", f"'{shown}' is not a kind of node.", suggest(shown, KINDS))
    if node is None or any(spoilt[: len(place)] == place for spoilt in document.spoilt if not inner):
        return Broken.model_construct(type="broken", words=words_in(written), inner=inner)
    return node


def _spelt(document: Document, written: Any, place: Place) -> Any:
    if isinstance(written, dict):
        return {key: _spelt(document, part, (*place, key)) for key, part in written.items()}
    if isinstance(written, list):
        return [_spelt(document, part, (*place, at)) for at, part in enumerate(written)]
    return document.spelling.get(place, written) if type(written) in (int, float) else written


def _refuse_truth_as_number(document: Document, written: dict[str, Any], built: BaseModel, place: Place) -> None:
    """Pydantic reads true as 1."""
    for key, part in written.items():
        read = getattr(built, key, None)
        if isinstance(part, bool) and type(read) in (int, float):
            document.report((*place, key), "bad_setting", f"'{key}' should be a number, not {as_text(part)}.")
        elif isinstance(part, dict) and isinstance(read, BaseModel):
            _refuse_truth_as_number(document, part, read, (*place, key))


def _validate[Model: BaseModel](
    document: Document, model: type[Model], written: dict[str, Any], place: Place, nodes: dict[str, Node]
) -> tuple[Model | None, list[Place]]:
    """The model with these nodes in it, or else the places that are wrong."""
    if nodes:
        written = {**written, "nodes": _stand_in()}
    try:
        built = model.model_validate(written)
    except ValidationError as error:
        faults = [(_place_of(fault, written), fault) for fault in error.errors(include_url=False)]
    else:
        _refuse_truth_as_number(document, written, built, place)
        return built.model_copy(update={"nodes": nodes}) if nodes else built, []
    # Where text is wanted, 1.10 or true is that text.
    respelt = written
    for below, fault in faults:
        if fault["type"] == "string_type" and isinstance(fault["input"], int | float) and _is_text(below, faults):
            respelt = _put(respelt, below, document.spelling.get((*place, *below), as_text(fault["input"])))
    if respelt != written:
        return _validate(document, model, respelt, place, nodes)
    for below, code, message, fix in _explain(model, faults):
        whole = (*place, *below)
        if not any(whole[: len(spoilt)] == spoilt for spoilt in document.spoilt):
            document.report(whole, code, message, fix)
    return None, [below for below, _ in faults]


def _is_text(place: Place, faults: list[tuple[Place, ErrorDetails]]) -> bool:
    return all(fault["type"] == "string_type" for other, fault in faults if other == place)


def _put(holder: Any, place: Place, value: Any) -> Any:
    if not place:
        return value
    copy = holder.copy()
    copy[place[0]] = _put(holder[place[0]], place[1:], value)
    return copy


def _place_of(fault: ErrorDetails, written: Any) -> Place:
    """Pydantic's path, without the steps that it adds for unions and for one item that stands for a list."""
    place = []
    for key in fault["loc"]:
        if key in written if isinstance(written, dict) else isinstance(written, list) and isinstance(key, int):
            place.append(key)
            written = written[key]
    return (*place, fault["loc"][-1]) if fault["type"] == "missing" else tuple(place)


def _keys_at(annotation: Any, place: Place) -> list[str]:
    """The keys that the mapping at a place may have."""
    if not (isinstance(annotation, type) and issubclass(annotation, BaseModel)):
        return [key for part in get_args(annotation) for key in _keys_at(part, place)]
    fields = {field.alias or name: field for name, field in annotation.model_fields.items()}
    if step := next((at for at, key in enumerate(place, 1) if key in fields), None):
        return _keys_at(fields[str(place[step - 1])].annotation, place[step:])
    return sorted(fields, key=lambda key: key in Node.model_fields or key == "if")


def _explain(model: type[BaseModel], faults: list[tuple[Place, ErrorDetails]]) -> Iterator[tuple[Place, str, str, str]]:
    meant: set[Place] = set()
    by_place: dict[Place, list[ErrorDetails]] = {}
    for place, fault in faults:
        if fault["type"] != "extra_forbidden":
            by_place.setdefault(place, []).append(fault)
            continue
        key, known = str(place[-1])[:60], _keys_at(model, place[:-1])
        other = _OTHER_KEYS.get(key, "")
        near = [other] if other in known else get_close_matches(key.lower(), known, 1)
        meant.update((*place[:-1], name) for name in near)
        yield place, "unknown_key", f"Unknown key '{key}'.", suggest(near[0] if near else key, known)
    holders = {place[:end] for place, _ in faults for end in range(len(place))}
    for place, found in by_place.items():
        setting = ".".join(str(key)[:60] for key in place)
        fault = next((each for each in found if not each["type"].endswith("_type")), found[0])
        wanted = [_WANTED.get(each["type"].partition("_")[0]) for each in found]
        if fault["type"] == "missing":
            if place not in meant:
                yield place, "missing_key", f"'{setting}' is missing.", "Add it."
        elif all(wanted) and fault["type"].endswith(("_type", "_parsing", "_from_float")):
            if place not in holders:
                message = f"'{setting}' should be {' or '.join(dict.fromkeys(map(str, wanted)))}"
                yield place, "bad_setting", f"{message}, not {_show(fault['input'])}.", _fix(place, fault["input"])
        else:
            cause = re.sub(r"^(Value error, |Input |String |List |Dictionary )| after validation", "", fault["msg"])
            if fault["type"] == "string_pattern_mismatch" and place == ("name",):
                cause = "can't hold slashes or control characters"
            lead = f"'{setting}'{':' * (fault['type'] == 'value_error')} " if place else "The settings clash: "
            yield place, "bad_setting", f"{lead}{cause[:500]}{'.' * (cause[-1] not in '.?')}", ""


def _show(value: Any) -> str:
    if isinstance(value, list | dict):
        return "a list" if isinstance(value, list) else "a mapping"
    return "empty" if value is None else f"'{as_text(value)[:40]}'"


def _fix(place: Place, value: Any) -> str:
    if place[-1:] == ("retry",):
        return "Write retry: {attempts: 3}."
    if place[-1:] == ("nodes",):
        return "Write each node as 'name:' with its settings indented below, and no dash."
    if isinstance(value, str) and "{{" in value:
        return "This setting takes no expression."
    return "Give it a value, or remove it." if value is None else ""
