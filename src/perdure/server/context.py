"""What routes are given: the project, the caller, and the types that their parameters share."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any
from urllib.parse import unquote

from fastapi import Depends, Path, Query, Request, Security
from fastapi.security import HTTPBearer
from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict

from perdure.core.plain import digest
from perdure.errors import PerdureError
from perdure.secrets import Redactor
from perdure.server.replays import Replays
from perdure.starter.client import Client
from perdure.starter.tokens import Holder, Role, Tokens
from perdure.telemetry.metrics import Metrics


class Site:
    """One project as it is served. `url` is the address that people open."""

    def __init__(self, client: Client, url: str) -> None:
        self.client = client
        self.url = url
        self.tokens = Tokens(client.connection)
        self.redactor = Redactor(client.config)
        self.replays = Replays(client.connection)
        self.metrics = Metrics.configured()
        # Browsers do not keep cookies apart by port, so each project on a host names its own.
        self.cookie = f"perdure-{digest(client.task_queue.encode())[:8]}"


@dataclass(frozen=True)
class Identity:
    holder: Holder
    secret: str

    def __repr__(self) -> str:
        return f"Identity({self.name!r})"

    @property
    def name(self) -> str:
        return self.holder.name

    def has(self, role: Role) -> bool:
        return role in self.holder.roles

    def require(self, role: Role, doing: str = "This") -> None:
        if not self.has(role):
            raise PerdureError("forbidden", f"{doing} needs the role '{role}', which {self.name} lacks.")


async def _site(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


async def _client(request: Request) -> Client:
    return (await _site(request)).client


async def _caller(request: Request, _: Annotated[Any, Security(HTTPBearer(auto_error=False))]) -> Identity:
    """The guard has found out who it is. The scheme is named for the OpenAPI document."""
    caller: Identity | None = getattr(request.state, "caller", None)
    if caller is None:
        raise not_signed_in()
    return caller


def not_signed_in() -> PerdureError:
    return PerdureError(
        "not_signed_in", "Open a sign-in link, or send `Authorization: Bearer TOKEN`. `perdure token` makes both."
    )


def _in_range(moment: datetime) -> datetime:
    if not 1970 <= moment.year < 9000:
        raise ValueError("the year is out of range")
    return moment


Served = Annotated[Site, Depends(_site)]
Connected = Annotated[Client, Depends(_client)]
Caller = Annotated[Identity, Depends(_caller)]

Segment = Annotated[str, Path(max_length=10_000), AfterValidator(unquote)]
"""A part of a path. The guard leaves `/` and `%` escaped, so that an id may hold them."""
Moment = Annotated[AwareDatetime, AfterValidator(_in_range)]
Limit = Annotated[int, Query(ge=1, le=200)]


def needs(role: Role) -> Any:
    async def check(caller: Caller) -> None:
        caller.require(role)

    return Depends(check)


class Body(BaseModel):
    """An unknown key is refused: a misspelt `data` must not approve unedited."""

    model_config = ConfigDict(extra="forbid")
