"""The caller, and the project's tokens."""

from datetime import timedelta

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

from perdure.server.context import Body, Caller, Segment, Served, needs
from perdure.starter.tokens import Holder, Issued, Role, sign_in_url

ROLE = "view"
router = APIRouter()


class Me(BaseModel):
    name: str
    roles: list[Role]
    project: str
    workers: int


class NewToken(Body):
    name: str
    roles: list[Role]
    days: float | None = Field(None, gt=0, le=3650, description="How long it lasts. The default is for good.")


class Link(BaseModel):
    url: str


@router.get("/me")
async def me(site: Served, caller: Caller) -> Me:
    config, workers = site.client.config, await site.client.workers()
    return Me(name=caller.name, roles=caller.holder.roles, project=config.name or config.root.name, workers=workers)


@router.post("/sign-out", status_code=204)
async def sign_out(site: Served, caller: Caller, response: Response) -> None:
    if caller.holder.kind == "cookie":
        await site.tokens.sign_out(caller.secret)
    response.delete_cookie(site.cookie, path="/api")


@router.get("/tokens", dependencies=[needs("admin")])
async def list_tokens(site: Served) -> list[Holder]:
    return await site.tokens.all()


@router.post("/tokens", status_code=201, dependencies=[needs("admin")])
async def create_token(site: Served, body: NewToken) -> Issued:
    return await site.tokens.create(body.name, body.roles, life=timedelta(days=body.days) if body.days else None)


@router.post("/tokens/{name}/link", dependencies=[needs("admin")])
async def create_link(site: Served, name: Segment) -> Link:
    return Link(url=sign_in_url(site.url, await site.tokens.link(name)))


@router.delete("/tokens/{name}", status_code=204, dependencies=[needs("admin")])
async def revoke_token(site: Served, name: Segment) -> None:
    await site.tokens.revoke(name)
