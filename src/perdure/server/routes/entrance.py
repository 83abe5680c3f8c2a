"""What needs no token: the health checks, and signing in."""

import asyncio
from contextlib import suppress
from typing import Literal

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

from perdure.errors import PerdureError
from perdure.server.context import Body, Connected, Served
from perdure.starter.connection import explained
from perdure.starter.tokens import COOKIE_LIFE, Holder

ROLE = None
PROBE_SECONDS = 3
router = APIRouter()


class Alive(BaseModel):
    status: Literal["ok"] = "ok"


class Readiness(BaseModel):
    postgres: bool = False
    temporal: bool = False
    workers: int = 0


class SignIn(Body):
    key: str = Field(max_length=200, description="The secret of a sign-in link, or a token.")


@router.get("/health")
async def health() -> Alive:
    """The process answers."""
    return Alive()


@router.get("/health/ready", responses={503: {"model": Readiness}})
async def ready(client: Connected, response: Response) -> Readiness:
    """503 unless Postgres and Temporal answer. It needs no worker, since runs and decisions wait for one."""
    found = Readiness()
    with suppress(PerdureError, TimeoutError):
        found.workers, found.postgres = await asyncio.wait_for(client.workers(), PROBE_SECONDS), True
    with suppress(PerdureError, TimeoutError), explained():
        found.temporal = await asyncio.wait_for(client.connection.temporal.service_client.check_health(), PROBE_SECONDS)
    response.status_code = 200 if found.postgres and found.temporal else 503
    return found


@router.post("/sign-in")
async def sign_in(site: Served, body: SignIn, response: Response) -> Holder:
    """Sets a cookie that scripts can't read."""
    if (cookie := await site.tokens.sign_in(body.key.strip())) is None:
        raise PerdureError("not_signed_in", "This link or token is wrong, expired or revoked. Ask for a new one.")
    secure, life = site.url.startswith("https:"), int(COOKIE_LIFE.total_seconds())
    response.set_cookie(site.cookie, cookie.secret, life, path="/api", secure=secure, httponly=True, samesite="strict")
    return Holder.model_validate(cookie.model_dump())
