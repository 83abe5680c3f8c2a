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
from perdure.tools.code_syntax import syntax_problem, with_result_passed_to
from perdure.tools.results import checked_result, printable
from perdure.tools.schemas import bad_arguments
from perdure.tools.threads import in_thread

LIMITS = ResourceLimits(max_feed_duration_secs=10, max_memory=256 * 2**20, max_total_sleep_secs=5)
# More than there are cores, so that a few slow snippets don't hold up the quick ones.
PROCESSES = 8

# Monty hands over a view, an iterator or a match as the text of its repr. This runs before the code and its `args`
# can take the names of builtins.
_PLAIN = f"""
def __plain(value, depth=0, seen={{}}, builtins=(type, id, isinstance, range, len, dict, list, tuple)):
    type, id, isinstance, range, len, dict, list, tuple = builtins
    kind = type(value).__name__
    if kind in ("str", "int", "float", "bool", "NoneType") or depth > {MAX_DEPTH}:
        return value
    if id(value) in seen:
        return seen[id(value)][1]
    if kind.endswith(("Match", "Pattern", "function", "coroutine", "module")):
        raise TypeError("its result holds a " + kind + ", which is not data")
    lazy = kind in ("range", "map", "filter", "zip") or kind.endswith(("_keys", "_values", "_items", "iterator"))
    made = list(value) if lazy or isinstance(value, tuple) else value
    seen[id(value)] = value, made
    for key in list(made) if isinstance(made, dict) else range(len(made)) if isinstance(made, list) else ():
        made[key] = __plain(made[key], depth + 1)
    return made
"""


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
        pool, self._pool = self._pool, None
        await self._open.aclose()
        if pool is not None:
            # The native thread that woke us is still in Python, and aborts a process that exits under it.
            await asyncio.sleep(0.1)

    async def _evaluate(self, code: str, args: dict[str, Any]) -> Any:
        try:
            async with self._opening:
                self._pool = self._pool or await self._open.enter_async_context(AsyncMonty(max_processes=PROCESSES))
            async with self._pool.checkout(limits=LIMITS) as session:
                await session.feed_run(_PLAIN)
                return await session.feed_run(
                    with_result_passed_to("__plain", code), inputs=args, print_callback=lambda stream, text: None
                )
        except (MontyRuntimeError, MontySyntaxError) as error:
            frames = [frame for frame in error.traceback() if frame.function_name != "__plain"]
            place = f" at line {frames[-1].line}" if frames else ""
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
