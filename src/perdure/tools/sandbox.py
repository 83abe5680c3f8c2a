"""The `code` node: Python in pydantic-monty's subprocesses, with no files, network or environment."""

import asyncio
from contextlib import AsyncExitStack
from keyword import iskeyword
from typing import Any

from pydantic_monty import AsyncMonty, MontyError, MontyRuntimeError, MontySyntaxError, ResourceLimits

from perdure.core.plain import MAX_BYTES, MAX_DEPTH
from perdure.core.signature import Signature
from perdure.errors import CallError
from perdure.tools.action import Action
from perdure.tools.code_syntax import syntax_problem
from perdure.tools.results import checked_result, printable
from perdure.tools.schemas import bad_arguments
from perdure.tools.threads import in_thread

LIMITS = ResourceLimits(max_feed_duration_secs=10, max_memory=256 * 2**20, max_total_sleep_secs=5)
# More than there are cores, so that a few slow snippets don't hold up the quick ones.
PROCESSES = 8


class Sandbox:
    def __init__(self) -> None:
        self._pool: AsyncMonty | None = None
        self._opening = asyncio.Lock()
        self._open = AsyncExitStack()

    def prepare(self, request: dict[str, Any]) -> Action:
        code, args, output = request["code"], request.get("args") or {}, request.get("output")
        if problem := syntax_problem(code):
            raise CallError("bad_code", f"Line {problem[0]} of the code: {problem[1]}.")
        if unusable := [name for name in args if not name.isidentifier() or iskeyword(name)]:
            raise bad_arguments("code", [f"'{name}' can't be the name of a variable" for name in unusable])
        signature = Signature("code", returns=output or {}, effect="read")

        def finish(value: Any) -> Any:
            if _least_size(value, 0, {}) > MAX_BYTES:
                raise CallError("bad_result", f"The code's result is over the limit of {MAX_BYTES // 2**20} MiB.")
            return checked_result(signature, value, output)

        async def run(key: str) -> Any:
            value = await self._evaluate(code, args)
            return await in_thread(lambda: finish(value))

        return Action(signature, run)

    async def close(self) -> None:
        self._pool = None
        await self._open.aclose()

    async def _evaluate(self, code: str, args: dict[str, Any]) -> Any:
        try:
            async with self._opening:
                self._pool = self._pool or await self._open.enter_async_context(AsyncMonty(max_processes=PROCESSES))
            async with self._pool.checkout(limits=LIMITS) as session:
                return await session.feed_run(code, inputs=args, print_callback=lambda stream, text: None)
        except (MontyRuntimeError, MontySyntaxError) as error:
            place = f" at line {frames[-1].line}" if (frames := error.traceback()) else ""
            raise CallError("code_failed", printable(f"The code failed{place}: {error.display('type-msg')}")) from None
        except (MontyError, OSError, RuntimeError, ValueError, TypeError) as error:
            raise CallError("code_failed", printable(f"The sandbox failed: {error}")) from None


def _least_size(value: Any, depth: int, sizes: dict[int, int]) -> int:
    """A lower bound on the value's JSON. Parts that it shares are small in the sandbox, yet can be vast as text."""
    if isinstance(value, str | bytes):
        return len(value) + 2
    if isinstance(value, int):
        return value.bit_length() // 4 + 1
    if not isinstance(value, dict | list | tuple | set | frozenset):
        return 1
    if depth > MAX_DEPTH:
        raise CallError("bad_result", f"The code's result is nested more than {MAX_DEPTH} deep.")
    if id(value) not in sizes:
        parts = [*value, *value.values()] if isinstance(value, dict) else value
        sizes[id(value)] = 1 + sum(_least_size(part, depth + 1, sizes) + 1 for part in parts)
    return sizes[id(value)]
