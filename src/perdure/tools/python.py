"""Calling a Python tool."""

import asyncio
import inspect
import traceback
from collections.abc import Callable
from typing import Any

from perdure.errors import CallError
from perdure.tools.action import Action
from perdure.tools.decorator import ToolError, current_key
from perdure.tools.function import Tool
from perdure.tools.outcome import may_have_acted
from perdure.tools.threads import in_thread

MAX_MESSAGE = 2000


def prepare_python(tool: Tool, args: dict[str, Any]) -> Action:
    signature, call = tool.signature, tool.bind(args)

    async def run(key: str) -> Any:
        token = current_key.set(key)
        try:
            returned = await _invoke(tool, call)
        finally:
            current_key.reset(token)
        return tool.to_result(returned)

    return Action(signature, run)


async def _invoke(tool: Tool, call: Callable[[], Any]) -> Any:
    def guarded() -> Any:
        # Translated here because a future can't carry StopIteration, and rebuilds a TimeoutError without its origin.
        try:
            return call()
        except BaseException as error:
            raise _failure(tool, error) from None

    returned = guarded() if inspect.iscoroutinefunction(tool.function) else await in_thread(guarded)
    # A plain decorator around an async function also hands back a coroutine.
    if not inspect.isawaitable(returned):
        return returned
    try:
        return await returned
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        task = asyncio.current_task()
        if isinstance(error, asyncio.CancelledError) and task and task.cancelling():
            raise
        raise _failure(tool, error) from None


def _failure(tool: Tool, error: BaseException) -> CallError:
    if isinstance(error, ToolError):
        return CallError("tool_failed", _printable(f"'{tool.name}' failed: {error.message}"), retry=error.retry)
    frames = traceback.extract_tb(error.__traceback__)
    code = getattr(inspect.unwrap(tool.function), "__code__", None)
    frame = ([frame for frame in frames if code and frame.filename == code.co_filename] or frames)[-1]
    cause = "".join(traceback.format_exception_only(error)).strip()
    message = _printable(f"'{tool.name}' failed at {frame.filename}:{frame.lineno}: {cause}")
    return CallError(
        "tool_failed", message, retry=True, unknown=may_have_acted(error, tool.signature.effect == "write")
    )


def _printable(message: str) -> str:
    return message[:MAX_MESSAGE].encode(errors="backslashreplace").decode()
