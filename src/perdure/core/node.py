"""What every node has, and the contract that a node kind fills in."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, SerializeAsAny

from perdure.core.durations import Duration, format_duration
from perdure.core.expressions import as_condition
from perdure.core.types import Schema
from perdure.errors import suggest

if TYPE_CHECKING:
    from perdure.core.check import Check, Place
    from perdure.core.effects import Failure
    from perdure.core.requests import Request
    from perdure.core.step import Step
    from perdure.core.values import Value

NORMAL = ""
"""The exit of a node that simply finishes. It has no name in a flow."""

KINDS: dict[str, type[Node]] = {}


def _identifier(name: str) -> str:
    if not name.isidentifier():
        raise ValueError(f"'{name}' can't be read in an expression. Use letters, digits and _, and start with a letter")
    return name


def _listed(written: Any) -> Any:
    return written if isinstance(written, list | tuple) else [written]


Name = Annotated[str, Field(max_length=100), AfterValidator(_identifier)]
OneOrMore = BeforeValidator(_listed)
Names = Annotated[list[str], OneOrMore]
Condition = Annotated[str | bool, AfterValidator(as_condition)]
Period = Annotated[Duration, Field(gt=0)]


class Settings(BaseModel):
    """A piece of a flow file."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, validate_by_name=True, serialize_by_alias=True, defer_build=True
    )


class Retry(Settings):
    """The first try counts as an attempt."""

    attempts: int = Field(4, ge=1, le=1000)
    delay: Duration = 2.0
    backoff: float = Field(1.6, ge=1, le=100)
    max_delay: Duration = 60.0
    jitter: Duration = 1.0


class Node(Settings):
    """A subclass that narrows `type` to one literal becomes a kind that flows can use."""

    type: str
    description: str | None = None
    after: Names = []
    if_: Condition = Field(True, alias="if")
    ends: Names = []
    timeout: Period | None = None
    deadline: Period | None = None
    fallback: Any = None
    cache: Period | None = None
    retry: Retry | None = None

    TEMPLATES: ClassVar[tuple[str, ...]] = ()
    """The settings that hold expressions, apart from those of a body."""
    SPELT: ClassVar[tuple[str, ...]] = ()
    """The settings whose values end up as text, so that 1.10 in them stays 1.10."""
    LOCALS: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    """Names that the node itself provides to one of its settings."""
    BODY_NAMES: ClassVar[tuple[str, ...]] = ()
    """Names that the node provides to its body."""
    ACTIVITY: ClassVar[Literal["none", "call", "calls"]] = "none"
    """`call`: the node is one call, which keeps its own `deadline`. `calls`: it makes many."""
    ASKS: ClassVar[bool] = False
    """Whether `timeout` bounds a wait for a person or an event."""

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        if isinstance(kind := cls.model_fields["type"].default, str):
            KINDS[kind] = cls

    def model_post_init(self, context: Any) -> None:
        # Only settings that were given are stored, and the kind must always be among them.
        self.model_fields_set.add("type")

    @property
    def has_fallback(self) -> bool:
        return "fallback" in self.model_fields_set

    # The node's place in the graph.

    def templates(self) -> dict[str, Any]:
        """Each setting that holds expressions, by its key in the file."""
        own = self.model_dump(include=set(self.TEMPLATES), exclude_unset=True) if self.TEMPLATES else {}
        return {"if": self.if_, "fallback": self.fallback, **own}

    def exits(self) -> tuple[str, ...]:
        """Named exits, apart from `error`, which every node has."""
        return ()

    def normal_exits(self) -> tuple[str, ...]:
        """The exits that reading the node, or naming it bare, stands for."""
        return (NORMAL,)

    def required_exits(self) -> tuple[str, ...]:
        """The exits that must be wired or listed in `ends`."""
        return ()

    def takes_several_exits(self) -> bool:
        return False

    def reports_errors(self) -> bool:
        """Whether `errors.NODE` can be read after a normal end."""
        return False

    def alternatives(self) -> list[str]:
        """Nodes or exits that it waits for, of which one is enough."""
        return []

    def body(self) -> Mapping[str, Node]:
        return {}

    def body_outputs(self) -> dict[str, Any]:
        """Templates that are evaluated when the body ends, by their key in the file."""
        return {}

    def subflows(self) -> list[tuple[Place, str]]:
        """The flows that it can run, as written."""
        return []

    def unasked_writes(self) -> list[str | None]:
        """The tools that it calls without asking anyone; None stands for a write that is no tool."""
        return []

    def action(self) -> tuple[str, Any] | None:
        """What it does in the world, for an approver to read: a name, and the template of its arguments."""
        return None

    def check(self, check: Check) -> Schema:
        """Report mistakes in the settings, and give the type of the result."""
        raise NotImplementedError

    def fallback_type(self, result: Schema) -> Schema:
        """What its `fallback` may be, given the type of its result."""
        return result

    # The node's steps.

    def start(self, step: Step) -> None:
        raise NotImplementedError

    def resume(self, step: Step, key: str, value: Value) -> None:
        """What the step began under this key has given a value."""
        step.finish(value)

    def recover(self, step: Step, key: str, error: Failure) -> None:
        """What the step began under this key has failed."""
        step.fail(error)

    def overdue(self, step: Step) -> None:
        allowed = format_duration(step.setting("deadline"))
        step.fail_with("deadline", f"It did not finish within its deadline of {allowed}.")

    def announce(self, step: Step, request: Request, event: str) -> None:
        """One of the step's requests has opened, is due or has escalated."""

    def rejected_within(self, step: Step, key: str, by: str, comment: str) -> None:
        """An approval was rejected somewhere inside the body or flow that the step began under this key."""

    def substitute(self, written: Value) -> Value:
        """The result that a fallback, or a fork's replacement, stands for."""
        return written

    def exits_for(self, result: Any) -> tuple[str, ...] | None:
        """The exits for a result that the node did not compute itself (a fallback); None if there are none."""
        return (NORMAL,)


def parse_node(written: Any) -> Any:
    if not isinstance(written, dict):
        return written
    kind = written.get("type")
    if not isinstance(kind, str) or kind not in KINDS:
        cause = "the node has no 'type'" if kind is None else f"'{kind}' is not a kind of node"
        raise ValueError(f"{cause}. {suggest(str(kind or ''), KINDS)}")
    return KINDS[kind].model_validate(written)


Nodes = Annotated[dict[Name, Annotated[SerializeAsAny[Node], BeforeValidator(parse_node)]], Field(min_length=1)]
