"""Knowledge bases. A request can bring texts and files, but never names a file of the server."""

from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import Base64Bytes, Field

from perdure.errors import PerdureError
from perdure.knowledge.query import Passage
from perdure.server.context import Body, Connected, Segment, needs
from perdure.starter.knowledge import Added, Document, KnowledgeBase

ROLE = "view"
router = APIRouter(prefix="/knowledge")
EDITOR = [needs("edit")]


class Texts(Body):
    texts: dict[str, str] = Field({}, max_length=1000, description="Markdown or plain text, by source.")
    files: dict[str, Base64Bytes] = Field({}, max_length=1000, description="By a source that ends in .pdf or the like.")
    metadata: dict[str, Any] | None = None


class Search(Body):
    query: str
    where: dict[str, Any] = {}
    top_k: int | None = None
    min_score: float | None = None
    semantic_weight: float | None = None


@router.get("")
async def list_bases(client: Connected) -> list[KnowledgeBase]:
    return await client.knowledge.bases()


@router.get("/{name}")
async def list_documents(client: Connected, name: Segment) -> list[Document]:
    return await client.knowledge.documents(name)


@router.post("/{name}", status_code=202, dependencies=EDITOR)
async def add_texts(client: Connected, name: Segment, body: Texts) -> Added:
    """Returns at once. Its `run` indexes what is `pending`."""
    return await client.knowledge.start_adding_texts(name, body.texts | body.files, metadata=body.metadata)


@router.post("/{name}/search")
async def search(client: Connected, name: Segment, body: Search) -> list[Passage]:
    return await client.knowledge.search(name, **body.model_dump(exclude_none=True))


@router.delete("/{name}/documents", dependencies=EDITOR)
async def remove_documents(client: Connected, name: Segment, source: Annotated[list[str], Query()]) -> list[str]:
    known = {document.source for document in await client.knowledge.documents(name)}
    if unknown := [one for one in source if one not in known]:
        raise PerdureError("unknown_source", f"'{name}' has no '{unknown[0][:200]}'.")
    return await client.knowledge.remove(name, source)


@router.delete("/{name}", dependencies=EDITOR)
async def remove_base(client: Connected, name: Segment) -> list[str]:
    return await client.knowledge.remove(name)
