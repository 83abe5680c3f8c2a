"""What the author of a tool imports. It loads nothing heavy."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, Literal, NamedTuple, overload

from perdure.errors import InvalidError, PerdureError

Effect = Literal["read", "write"]

MARK = "__perdure_tool__"
current_key: ContextVar[str] = ContextVar("perdure_idempotency_key")


class Declaration(NamedTuple):
    effect: Effect
    idempotent: bool
    approval: bool


class ToolError(PerdureError):
    """A tool's deliberate failure. Raising it says that the tool did not act."""

    def __init__(self, message: str, retry: bool = False) -> None:
        super().__init__("tool_failed", message)
        self.args = (message, retry)
        self.retry = retry


@overload
def tool[Function: Callable[..., Any]](function: Function, /) -> Function: ...
@overload
def tool[Function: Callable[..., Any]](
    *, effect: Effect = "write", idempotent: bool = False, approval: bool = False
) -> Callable[[Function], Function]: ...
def tool[Function: Callable[..., Any]](
    function: Function | None = None, /, *, effect: Effect = "write", idempotent: bool = False, approval: bool = False
) -> Function | Callable[[Function], Function]:
    """Let flows name this function, which stays callable as it was.

    `effect`: whether it only reads, or changes something.
    `idempotent`: a second call under the same `idempotency_key()` changes nothing more.
    `approval`: no flow may reach it without a person's approval.
    """
    if effect not in ("read", "write"):
        raise InvalidError("invalid_tool", f"@tool: effect is {effect!r}; it must be 'read' or 'write'.")
    if not isinstance(idempotent, bool) or not isinstance(approval, bool):
        raise InvalidError("invalid_tool", "@tool: idempotent and approval must be True or False.")

    def mark(marked: Function) -> Function:
        if isinstance(marked, type) or not callable(marked) or not hasattr(marked, "__dict__"):
            hint = 'Give settings by name, as in @tool(effect="read").'
            raise InvalidError("invalid_tool", f"@tool goes on a function, not on {marked!r}. {hint}")
        vars(marked)[MARK] = Declaration(effect, idempotent, approval)
        return marked

    return mark if function is None else mark(function)


def declaration_of(candidate: object) -> Declaration | None:
    declaration = getattr(candidate, MARK, None) if callable(candidate) else None
    return declaration if isinstance(declaration, Declaration) else None


def idempotency_key() -> str:
    """The key of the call in progress: the same for each of its attempts, and different for any other call."""
    try:
        return current_key.get()
    except LookupError:
        raise PerdureError("no_call", "idempotency_key() works only inside a tool that a flow is calling.") from None
