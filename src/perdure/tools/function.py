"""A `@tool` function with its types: what it takes, and what it gives back."""

import inspect
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, get_type_hints

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema

from perdure.core.plain import encode
from perdure.core.signature import Signature
from perdure.errors import InvalidError, suggest
from perdure.tools.decorator import Declaration
from perdure.tools.schemas import bad_arguments, dotted, inline_refs


class Untitled(GenerateJsonSchema):
    """Titles only repeat names, and a model pays for each."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


class Tool:
    def __init__(self, name: str, function: Callable[..., Any], declaration: Declaration) -> None:
        self.name = name
        self.function = function
        self.declaration = declaration
        qualified = getattr(function, "__qualname__", "")
        self.defined_as = f"{function.__module__}.{qualified}" if qualified.isidentifier() else name

    @cached_property
    def signature(self) -> Signature:
        if inspect.isgeneratorfunction(self.function) or inspect.isasyncgenfunction(self.function):
            raise InvalidError("invalid_tool", f"The tool '{self.name}' is a generator. Return a list instead.")
        try:
            parameters = inline_refs(self._arguments.model_json_schema(schema_generator=Untitled))
            boxed = self._result.json_schema(mode="serialization", schema_generator=Untitled)
            returns = inline_refs({**boxed["prefixItems"][0], "$defs": boxed.get("$defs", {})})
        except Exception as error:  # Annotations are the user's code, so they can raise anything.
            cause = str(error).partition("\n")[0].partition(" Set `arbitrary_types_allowed")[0]
            raise InvalidError("invalid_tool", f"The types of '{self.name}' don't describe JSON: {cause}") from None
        del parameters["title"]
        description = inspect.getdoc(self.function) or ""
        return Signature(self.name, description, parameters, returns, *self.declaration)

    def bind(self, args: dict[str, Any]) -> Callable[[], Any]:
        """The function with its arguments. They pass through JSON, so it shares nothing with the caller."""
        try:
            checked = self._arguments.model_validate_json(encode(args))
        except ValidationError as error:
            raise bad_arguments(self.name, [self._explain(problem) for problem in error.errors()]) from None
        except Exception as error:  # The user's own validator broke.
            raise bad_arguments(self.name, [f"{type(error).__name__}: {error}"]) from None
        values = {name: getattr(checked, _field(name)) for name in self._named}
        # pydantic reads true as 1, which nobody means by an amount.
        if flags := [n for n, value in values.items() if type(args.get(n)) is bool and type(value) in (int, float)]:
            raise bad_arguments(self.name, [f"'{name}': Input should be a number, not a boolean" for name in flags])
        positional = [values.pop(name) for name, p in self._named.items() if p.kind is p.POSITIONAL_ONLY]
        return partial(self.function, *positional, **values, **(checked.model_extra or {}))

    def dump(self, returned: Any) -> Any:
        """What the function returned, checked against its return type and written as that type writes JSON."""
        checked = self._result.validate_python((returned,))
        return self._result.dump_python(checked, mode="json", by_alias=True, warnings=False)[0]

    def _explain(self, problem: Any) -> str:
        place = dotted(problem["loc"])
        if problem["type"] == "missing":
            return f"'{place}' is missing"
        if problem["type"] == "extra_forbidden" and len(problem["loc"]) == 1:
            return f"'{place}' is not an argument. {suggest(place, self._named)}".strip()
        return f"'{place}': {problem['msg']}"

    @cached_property
    def _hints(self) -> dict[str, Any]:
        return get_type_hints(self.function, include_extras=True)

    @cached_property
    def _named(self) -> dict[str, inspect.Parameter]:
        parameters = inspect.signature(self.function).parameters
        return {name: p for name, p in parameters.items() if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}

    @cached_property
    def _arguments(self) -> type[BaseModel]:
        fields: dict[str, Any] = {
            _field(name): (self._hints.get(name, Any), ... if p.default is p.empty else p.default)
            for name, p in self._named.items()
        }
        is_open = any(p.kind is p.VAR_KEYWORD for p in inspect.signature(self.function).parameters.values())
        config = ConfigDict(
            extra="allow" if is_open else "forbid",
            alias_generator=lambda field: field.removeprefix(_field("")),
            allow_inf_nan=False,
        )
        return create_model("Arguments", __config__=config, **fields)

    @cached_property
    def _result(self) -> TypeAdapter[Any]:
        # Boxed, because an adapter takes no settings for a bare model. The default would turn NaN into null.
        boxed: Any = tuple.__class_getitem__(self._hints.get("return", Any))
        return TypeAdapter(boxed, config=ConfigDict(ser_json_inf_nan="constants"))


def _field(parameter: str) -> str:
    """A field name that can't clash with a model's own attributes, such as `json` or `copy`."""
    return f"argument {parameter}"
