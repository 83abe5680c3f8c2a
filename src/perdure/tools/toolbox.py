"""The one door to tools: check a call, then make it."""

from typing import Any, Literal

from perdure.config import Config
from perdure.core.signature import Signature
from perdure.errors import CallError, PerdureError
from perdure.tools.action import Action
from perdure.tools.function import Tool
from perdure.tools.python import prepare_python
from perdure.tools.registry import find_tool
from perdure.tools.threads import in_thread

Kind = Literal["tool", "http", "code", "match"]


class Toolbox:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._tools: dict[str, Tool] = {}

    async def prepare(self, kind: Kind, request: dict[str, Any]) -> Action:
        try:
            return prepare_python(await self._tool(request["tool"]), request.get("args") or {})
        except CallError:
            raise
        except PerdureError as error:
            raise CallError(error.code, error.message) from None

    async def signatures(self, patterns: list[str]) -> list[Signature]:
        return [(await self._tool(name)).signature for name in patterns]

    async def close(self) -> None:
        self._tools.clear()

    async def _tool(self, name: str) -> Tool:
        if name not in self._tools:
            self._tools[name] = await in_thread(lambda: find_tool(name, self._config))
        return self._tools[name]
