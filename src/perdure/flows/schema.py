"""The flow file's JSON Schema, for editors. `python -m perdure.flows.schema` prints it."""

import json
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, models_json_schema

import perdure.nodes  # noqa: F401  (registers the kinds)
from perdure.core.flow import Flow
from perdure.core.node import KINDS, OneOrMore, Settings


class _AsWritten(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def default_schema(self, schema: Any) -> dict[str, Any]:
        # Durations are held as seconds, which is not how they are written.
        described = super().default_schema(schema)
        if not isinstance(described.get("default"), str | int | bool):
            described.pop("default", None)
        return described

    def function_before_schema(self, schema: Any) -> dict[str, Any]:
        described = super().function_before_schema(schema)
        if schema["function"]["function"] is OneOrMore.func:
            return {"anyOf": [described["items"], described]}
        if words := described.get("enum"):
            return {**described, "enum": [*words, *(word.lower() for word in words)]}
        return described


def flow_schema() -> dict[str, Any]:
    kinds = dict(sorted(KINDS.items()))
    models: list[type[Settings]] = [Flow, *kinds.values()]
    references, whole = models_json_schema([(model, "validation") for model in models], schema_generator=_AsWritten)
    definitions = whole["$defs"]
    definitions["Node"] = {
        "type": "object",
        "required": ["type"],
        "properties": {"type": {"enum": list(kinds)}},
        "allOf": [
            {
                "if": {"required": ["type"], "properties": {"type": {"const": kind}}},
                "then": references[model, "validation"],
            }
            for kind, model in kinds.items()
        ],
    }
    flow = definitions.pop("Flow")
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **flow, "$defs": definitions}


if __name__ == "__main__":
    print(json.dumps(flow_schema(), indent=1))
