"""When a call of the Python API fails on an argument of the wrong type, the error names that argument."""

import inspect
from collections.abc import Callable, Coroutine
from functools import wraps
from types import NoneType, UnionType
from typing import Any, Literal, get_args, get_origin

from perdure.errors import InvalidError, PerdureError

Method = Callable[..., Coroutine[Any, Any, Any]]


def explaining_arguments[C: type](cls: C) -> C:
    """For the public coroutines of a class. They are looked at only after a failure, so whatever works is allowed."""
    for name, method in list(vars(cls).items()):
        if inspect.iscoroutinefunction(method) and not name.startswith("_"):
            setattr(cls, name, _explaining(method))
    return cls


def _explaining(method: Method) -> Method:
    @wraps(method)
    async def call(*args: Any, **kwargs: Any) -> Any:
        work = method(*args, **kwargs)
        try:
            return await work
        except PerdureError, TimeoutError:
            raise
        except Exception:
            check_arguments(method, *args, **kwargs)
            raise

    return call


def check_arguments(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> None:
    signature = inspect.signature(function)
    for name, given in signature.bind(*args, **kwargs).arguments.items():
        place, wanted = f"'{name}' of {function.__qualname__}", _classes(signature.parameters[name])
        if wanted and not isinstance(given, (*wanted, int) if float in wanted else wanted):
            names = " or ".join("None" if one is NoneType else one.__name__ for one in wanted)
            raise InvalidError("invalid_input", f"{place} must be {names}, not {type(given).__name__}.") from None
        if {int, float} & set(wanted) and isinstance(given, int | float) and given < 0:
            raise InvalidError("invalid_input", f"{place} can't be negative.") from None


def _classes(parameter: inspect.Parameter) -> tuple[type, ...]:
    """Empty if its annotation does not tell."""
    hint = parameter.annotation
    if hint is parameter.empty or parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
        return ()
    options = get_args(hint) if isinstance(hint, UnionType) else (hint,)
    classes = tuple(str if get_origin(one) is Literal else get_origin(one) or one for one in options)
    return classes if all(isinstance(one, type) and one is not Any for one in classes) else ()
