"""What a search asks for, and what it finds."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from perdure.core.plain import as_text
from perdure.errors import InvalidError
from perdure.nodes.retrieve import BASE_NAME, MAX_QUERY_CHARS, MAX_TOP_K

MAX_FIELDS = 50
MAX_VALUE_CHARS = 1000


def label(key: object, value: object) -> str:
    """A value of metadata. All are kept as text, so that 2024 in a flow matches --meta year=2024."""
    if not isinstance(value, str | int | float):
        raise InvalidError("invalid_input", f"The metadata {key!r} must be text, a number or true or false.")
    if not isinstance(key, str) or not key or not (key + str(value)).isprintable():
        raise InvalidError("invalid_input", f"The metadata {key!r} must have a name, and hold only printable text.")
    if len(key + str(value)) > MAX_VALUE_CHARS:
        raise InvalidError("invalid_input", f"The metadata {key[:60]!r} is over {MAX_VALUE_CHARS:,} characters.")
    return as_text(value)


def labels(metadata: Mapping[str, Any]) -> dict[str, str]:
    if len(metadata) > MAX_FIELDS or "source" in metadata:
        raise InvalidError("invalid_input", f"Metadata has at most {MAX_FIELDS} fields, and none named 'source'.")
    return {key: label(key, value) for key, value in metadata.items()}


def _choices(where: dict[str, Any]) -> dict[str, list[str]]:
    listed = {key: value if isinstance(value, list) else [value] for key, value in where.items()}
    return {key: [label(key, value) for value in values] for key, values in listed.items()}


class Query(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    knowledge: str = Field(pattern=BASE_NAME)
    query: Annotated[str, Field(max_length=MAX_QUERY_CHARS), BeforeValidator(as_text)]
    where: Annotated[dict[str, Any], Field(max_length=MAX_FIELDS), AfterValidator(_choices)] = {}
    top_k: int = Field(5, ge=1, le=MAX_TOP_K)
    min_score: Annotated[float, Field(ge=0, le=1)] | None = None
    semantic_weight: float = Field(0.6, ge=0, le=1)
    max_chars: int | None = Field(None, gt=0)

    @classmethod
    def of(cls, **given: Any) -> Self:
        try:
            return cls(**given)
        except ValidationError as error:
            fault = error.errors()[0]
            raise InvalidError("invalid_input", f"The search's '{fault['loc'][0]}' is wrong: {fault['msg']}.") from None


class Passage(BaseModel):
    text: str
    source: str
    score: float
    page: int | None = None
    metadata: dict[str, str] = {}
