"""Who may use the HTTP API: named tokens with roles, and the sign-in links and cookies that stand for them."""

import secrets
from collections.abc import Iterable
from datetime import datetime, timedelta
from hashlib import sha256
from typing import Any, Literal, get_args

from pydantic import BaseModel

from perdure.core.requests import person
from perdure.errors import InvalidError, PerdureError, suggest
from perdure.starter.connection import Connection
from perdure.starter.starting import check_name
from perdure.store import credentials

Role = Literal["view", "start", "approve", "edit", "admin"]
Kind = Literal["token", "link", "cookie"]
ROLES: tuple[Role, ...] = get_args(Role)

LINK_LIFE = timedelta(hours=1)
COOKIE_LIFE = timedelta(days=7)
LONGEST_LIFE = timedelta(days=3650)


class Holder(BaseModel):
    """`roles` holds all that apply: every role includes `view`, and `admin` includes the rest."""

    name: str
    roles: list[Role]
    kind: Kind
    created_at: datetime
    expires_at: datetime | None


class Issued(Holder):
    """The secret is shown this once."""

    secret: str


def _hash(secret: str) -> str:
    # 256 random bits can't be guessed, so a slow hash would add nothing.
    return sha256(secret.encode(errors="replace")).hexdigest()


def _new_secret(kind: Kind) -> str:
    return f"perdure_{kind}_{secrets.token_urlsafe(32)}"


def _holder(row: Any) -> Holder:
    return Holder.model_validate(dict(row))


class Tokens:
    """Those of one project. No other project on the same database accepts them."""

    def __init__(self, connection: Connection) -> None:
        self._database, self._queue = connection.database, connection.queue

    async def create(
        self, name: str, roles: Iterable[str], *, life: timedelta | None = None, kind: Kind = "token"
    ) -> Issued:
        """The name is what the audit trail records, and what an approval's `approvers` are matched with."""
        check_name("name", name)
        given = {"view", *roles}
        if unknown := next((role for role in given if role not in ROLES), None):
            raise InvalidError("invalid_input", f"There is no role '{unknown}'. {suggest(unknown, ROLES)}")
        if life is not None and not timedelta(0) < life <= LONGEST_LIFE:
            raise InvalidError("invalid_input", "A token lasts for some time of up to ten years, or for good.")
        held, secret = [str(role) for role in ROLES if role in given or "admin" in given], _new_secret(kind)
        row = await credentials.add(self._database, self._queue, _hash(secret), kind, name, person(name), held, life)
        if row is None:
            raise PerdureError("name_taken", f"'{name}' has a token. Revoke it first, or choose another name.")
        return Issued.model_validate({**row, "secret": secret})

    async def link(self, name: str) -> Issued:
        """A sign-in link for the holder of a token. It works until it expires, so a scanner can't use it up."""
        token = await credentials.token_of(self._database, self._queue, person(name))
        if not (issued := token and await self._derive(token["hash"], "link", LINK_LIFE)):
            raise _unknown(name)
        return issued

    async def sign_in(self, secret: str) -> Issued | None:
        """A cookie, in exchange for a link or a token."""
        known = await self.identify(secret, "token") or await self.identify(secret, "link")
        return await self._derive(_hash(secret), "cookie", COOKIE_LIFE) if known else None

    async def sign_out(self, cookie: str) -> None:
        await credentials.remove(self._database, _hash(cookie))

    async def identify(self, secret: str, kind: Kind) -> Holder | None:
        row = await credentials.find(self._database, self._queue, _hash(secret))
        return _holder(row) if row and row["kind"] == kind else None

    async def all(self) -> list[Holder]:
        return [_holder(row) for row in await credentials.holders(self._database, self._queue)]

    async def revoke(self, name: str) -> None:
        """Ends the token, the links and the cookies of this name at once."""
        if not await credentials.remove_person(self._database, self._queue, person(name)):
            raise _unknown(name)

    async def _derive(self, parent: str, kind: Kind, life: timedelta) -> Issued | None:
        secret = _new_secret(kind)
        row = await credentials.derive(self._database, parent, _hash(secret), kind, life)
        return None if row is None else Issued.model_validate({**row, "secret": secret})


def sign_in_url(base: str, link: Issued) -> str:
    """A browser never sends the fragment, so the secret reaches no log, proxy or prefetcher."""
    return f"{base.rstrip('/')}/#key={link.secret}"


def _unknown(name: str) -> PerdureError:
    return PerdureError("unknown_token", f"There is no token '{name[:200]}'. `perdure token list` lists them.")
