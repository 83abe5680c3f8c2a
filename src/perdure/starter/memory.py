"""`client.memory`, and the calls that `memory` nodes make."""

import asyncio
import math
import re
import unicodedata
from collections import Counter
from itertools import pairwise
from typing import Any

from pydantic import BaseModel

from perdure.core.plain import as_text, to_plain
from perdure.core.signature import Signature
from perdure.errors import CallError, InvalidError, PerdureError
from perdure.nodes.memory import MEMORY, WRITES
from perdure.starter.arguments import explaining_arguments
from perdure.starter.connection import Connection
from perdure.starter.starting import check_name
from perdure.store.database import StoreUnavailable
from perdure.store.facts import Shelf
from perdure.tools.action import Action

_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORDS = re.compile(rf"([{_UNSPACED}]+)|([^\W_{_UNSPACED}]+)")
_STEM_CHARS = 5


class Fact(BaseModel):
    key: str
    value: Any
    score: float


def _terms(text: str) -> set[str]:
    """Beginnings of words, so that `allergy` finds `allergies`; letters and their pairs where there are no spaces."""
    terms: set[str] = set()
    for unspaced, word in _WORDS.findall(unicodedata.normalize("NFKC", text).casefold()):
        terms.update(unspaced, map("".join, pairwise(unspaced)))
        if word:
            terms.update({word, (word.removesuffix("s") or word)[:_STEM_CHARS]} if word.isalpha() else {word})
    return terms


def _ranked(facts: list[tuple[str, Any]], text: str) -> list[Fact]:
    """By the share of the text's terms that a fact has, the rare ones counting most. Ties keep the newest first."""
    if not text.strip():
        return [Fact(key=key, value=value, score=1) for key, value in facts]
    wanted = _terms(text)
    shared = [wanted & _terms(f"{key} {as_text(value)}") for key, value in facts]
    holders = Counter(term for terms in shared for term in terms)
    weights = {term: math.log(1 + len(facts) / holders.get(term, len(facts) or 1)) for term in wanted}
    found = [
        Fact(key=key, value=value, score=round(sum(weights[term] for term in terms) / sum(weights.values()), 3))
        for (key, value), terms in zip(facts, shared, strict=True)
        if terms
    ]
    return sorted(found, key=lambda fact: -fact.score)


@explaining_arguments
class Memory:
    """The scope is `user`, `session`, `project`, or a name of your own within the user's memory."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    async def get(self, key: str, *, user: str | None = None, scope: str = "user", session: str | None = None) -> Any:
        """None if there is no such fact."""
        return (await self._shelf(scope, user, session).get([key]))[key]

    async def set(
        self, key: str, value: Any, *, user: str | None = None, scope: str = "user", session: str | None = None
    ) -> None:
        await self._shelf(scope, user, session).set({key: to_plain(value)})

    async def delete(
        self, key: str, *, user: str | None = None, scope: str = "user", session: str | None = None
    ) -> bool:
        return bool(await self._shelf(scope, user, session).delete([key]))

    async def search(
        self,
        text: str = "",
        *,
        user: str | None = None,
        scope: str = "user",
        session: str | None = None,
        limit: int = 20,
    ) -> list[Fact]:
        """The best match first. With no text, the newest."""
        facts = await self._shelf(scope, user, session).all()
        return (await asyncio.to_thread(_ranked, facts, text))[:limit]

    def action(self, request: dict[str, Any]) -> Action:
        """A node's call."""

        async def run(key: str) -> Any:
            while True:
                try:
                    return await self._act(request)
                except StoreUnavailable:
                    # Waiting for our own store must not spend the node's attempts.
                    await asyncio.sleep(1)
                except PerdureError as error:
                    raise CallError(error.code, error.message) from None

        writes = any(act in request for act in WRITES)
        return Action(Signature(MEMORY, effect="write" if writes else "read", idempotent=True), run)

    async def _act(self, request: dict[str, Any]) -> Any:
        where = {name: request[name] for name in ("scope", "user", "session")}
        if "search" in request:
            found = await self.search(as_text(request["search"]), **where, limit=request["top_k"])
            return [fact.model_dump() for fact in found]
        shelf = self._shelf(**where)
        if "set" in request:
            if not isinstance(request["set"], dict):
                raise InvalidError("wrong_type", "'set' must give an object of keys and their values.")
            return await shelf.set(request["set"])
        keys = request.get("get", request.get("delete"))
        listed: list[Any] = keys if isinstance(keys, list) else [keys]
        if "delete" in request:
            await shelf.delete(listed)
            return None
        facts = await shelf.get(listed)
        return facts if isinstance(keys, list) else facts[listed[0]]

    def _shelf(self, scope: str, user: str | None, session: str | None) -> Shelf:
        check_name("user", user)
        check_name("session", session)
        return Shelf.of(self._connection.database, self._connection.queue, scope, user, session)
