"""Types: the short language that flows write, held as JSON Schema."""

from perdure.core.types.conform import Mismatch, conform, shape_of
from perdure.core.types.language import TypeSpec, describe, fields_schema, to_schema
from perdure.core.types.schema import (
    ANY,
    BOOLEAN,
    INTEGER,
    NULL,
    NUMBER,
    STRING,
    Schema,
    array_of,
    object_of,
    optional,
    union,
)

__all__ = [
    "ANY",
    "BOOLEAN",
    "INTEGER",
    "NULL",
    "NUMBER",
    "STRING",
    "Mismatch",
    "Schema",
    "TypeSpec",
    "array_of",
    "conform",
    "describe",
    "fields_schema",
    "object_of",
    "optional",
    "shape_of",
    "to_schema",
    "union",
]
